"""The key, which ties a keyed run's ids to paths and patients."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from shapevote.batch.folder import OutputFolder, written_fact
from shapevote.io.atomic import atomic_path, check_replaceable
from shapevote.io.table import table_writer

IDENTITY_KEYWORDS = ("PatientID", "StudyDate", "SOPInstanceUID")
KEY_COLUMNS = ("image", "path", *IDENTITY_KEYWORDS)
_OWNER_ONLY = 0o600


def check_key(key: Path, folders: Sequence[OutputFolder]) -> None:
    """Refuse to replace a key that none of these folders' runs wrote. Several models share one."""

    def is_ours(old: Path) -> bool:
        fact = written_fact(old)
        return any(each.store.fact(fact) for each in folders)

    check_replaceable(key, "key of this folder's runs", is_ours)


def write_key(key: Path, folders: Sequence[OutputFolder], rows: Iterable[Sequence[str]]) -> None:
    with atomic_path(key) as temporary:
        temporary.touch(_OWNER_ONLY)
        with table_writer(temporary, KEY_COLUMNS) as add_row:
            for row in rows:
                add_row(row)
        fact = written_fact(temporary)
        for each in folders:
            each.store.set_fact(fact, True)
            each.store.commit()
        check_key(key, folders)
