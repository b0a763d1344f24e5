"""Extracts the examples and the public names that the manual shows."""

import inspect
import re

from harness.app import ROOT
from ldaad_core import LDAAD, UnifiedVAE
from ldaad_core.cli import main

MANUAL_PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def extract_manual():
    text = "\n".join(page.read_text("utf-8") for page in MANUAL_PAGES)
    shell_lines = "".join(
        block for page in MANUAL_PAGES for block in extract_code_blocks(page, "sh")
    ).splitlines()
    return {
        "python": {
            page.name: "\n".join(blocks).splitlines()
            for page in MANUAL_PAGES
            if (blocks := extract_code_blocks(page, "python"))
        },
        "commands": [line for line in shell_lines if line.startswith("ldaad ")],
        "variables": sorted(set(re.findall(r"LDAAD_[A-Z_]+", text))),
        "attributes": sorted(set(re.findall(r"`([a-z_]+_)`", text)) - {"ldaad_"}),
        "flags": get_flags(),
        "parameters": get_parameters(),
    }


def get_flags():
    return {
        name: [
            flag
            for option in command.params
            for flag in option.opts + option.secondary_opts
            if flag.startswith("--")
        ]
        for name, command in main.commands.items()
    }


def get_parameters():
    functions = (
        *(LDAAD, LDAAD.fit, LDAAD.fit_resample, UnifiedVAE, UnifiedVAE.fit, UnifiedVAE.fine_tune),
        *(UnifiedVAE.detect, UnifiedVAE.explain, UnifiedVAE.save, UnifiedVAE.load),
    )
    return {
        function.__qualname__: list(inspect.signature(function).parameters)
        for function in functions
    }
