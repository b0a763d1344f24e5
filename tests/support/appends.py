"""Appends and removes files as the Append data dialog does: a preview, then its confirmation."""

from ldaad_core.flows.alarms.uploads import appends


def append_file(workspace, dataset, filename, content, replace_rows=False, **options):
    preview = appends.preview_append(workspace, dataset, filename, content, **options)
    return appends.commit_append(workspace, dataset, preview, replace_rows)


def remove_file(workspace, dataset, filename):
    uploads = workspace.datasets.list_uploads(dataset.id)
    upload_id = next(upload.id for upload in uploads if upload.filename == filename)
    preview = appends.preview_removal(workspace, dataset, upload_id)
    return appends.commit_removal(workspace, dataset, preview)
