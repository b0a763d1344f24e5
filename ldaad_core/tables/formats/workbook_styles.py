"""Finds the xlsx cells with a percentage format, which calamine does not report."""

import io
import re
import zipfile
from collections import defaultdict
from pathlib import PurePosixPath
from xml.etree import ElementTree
from xml.parsers import expat

lazy from xlsxwriter.utility import xl_cell_to_rowcol

_BUILT_IN_PERCENT_FORMATS = ("9", "10")  # 0% and 0.00%
# In a format code, a quoted or escaped percent sign is a literal and does not scale the value.
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')


def find_percent_cells(data: bytes, sheet_name: str) -> dict[int, list[int]]:
    """Map column indices from 0 to the row numbers from 1 of numbers formatted as percentages."""
    if not data.startswith(b"PK"):
        return {}
    archive = zipfile.ZipFile(io.BytesIO(data))
    styles = _find_percent_styles(archive)
    if not styles:
        return {}
    cells: dict[int, list[int]] = defaultdict(list)
    row_number, column_index, is_percent = 0, -1, False

    def handle_element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row_number, column_index, is_percent
        match tag.rpartition(":")[2]:
            case "row":  # The attribute `r` is optional on rows and on cells.
                row_number, column_index = int(attributes.get("r", row_number + 1)), -1
            case "c":
                reference = attributes.get("r")
                column_index = xl_cell_to_rowcol(reference)[1] if reference else column_index + 1
                is_percent = attributes.get("s", "0") in styles and attributes.get("t", "n") == "n"
            case "v" if is_percent:
                cells[column_index].append(row_number)

    parser = expat.ParserCreate()
    parser.StartElementHandler = handle_element
    with archive.open(_get_sheet_path(archive, sheet_name)) as sheet:
        parser.ParseFile(sheet)
    return cells


def _find_percent_styles(archive: zipfile.ZipFile) -> set[str]:
    if "xl/styles.xml" not in archive.namelist():
        return set()
    root = ElementTree.fromstring(archive.read("xl/styles.xml"))
    is_percent = dict.fromkeys(_BUILT_IN_PERCENT_FORMATS, True) | {
        element.get("numFmtId", ""): "%" in _LITERAL.sub("", element.get("formatCode", ""))
        for element in root.iterfind("{*}numFmts/{*}numFmt")
    }
    styles = enumerate(root.iterfind("{*}cellXfs/{*}xf"))
    return {str(index) for index, style in styles if is_percent.get(style.get("numFmtId", ""))}


def _get_sheet_path(archive: zipfile.ZipFile, sheet_name: str) -> str:
    workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {element.get("Id"): element.get("Target", "") for element in relationships}
    paths = {
        sheet.get("name"): PurePosixPath("/xl", targets[value])
        for sheet in workbook.iterfind("{*}sheets/{*}sheet")
        for attribute, value in sheet.items()
        if attribute.endswith("}id")
    }
    return str(paths[sheet_name]).lstrip("/")
