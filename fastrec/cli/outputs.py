"""Checking, before any work is done, that an output can be written and destroys nothing."""

import os
from pathlib import Path


def check_output(path: Path, overwrite: bool, folder_allowed: bool = False) -> None:
    if path.is_dir():
        if not folder_allowed:
            raise IsADirectoryError(f"{path} is a folder; name a file to write")
    elif path.exists() and not path.is_file():
        raise OSError(f"{path} is a device or a pipe; name a file to write")
    elif os.path.lexists(path) and not overwrite:
        raise FileExistsError(f"{path} exists; choose another name, or pass --overwrite to replace it")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    if not os.access(path.parent, os.W_OK):
        raise PermissionError(f"cannot write {path}: its folder is read-only")


def check_distinct(**roles: Path | None) -> None:
    """Refuse one file in two roles, such as the model and the report. No option allows that."""
    seen: dict[str, str] = {}
    for role, path in roles.items():
        if path is not None and (other := seen.setdefault(os.path.realpath(path), role)) != role:
            raise ValueError(f"{path} cannot be both the {other} and the {role}")
