"""A workbook whose sheets have their headers in different rows."""

import io

import xlsxwriter

ROW_COUNT = 40


def create_two_sheet_workbook():
    """Sheet 'January' has two title rows and one more data row than sheet 'February'."""
    header = ["size", "weight", "label"]
    rows = [[index * 1.5, index % 7 + 0.25, "ab"[index % 2]] for index in range(ROW_COUNT + 1)]
    sheets = {"January": [["Report"], [], header, *rows], "February": [header, *rows[:-1]]}
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as workbook:
        for name, sheet_rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for index, row in enumerate(sheet_rows):
                sheet.write_row(index, 0, row)
    return content.getvalue()
