def import_() -> None:
    raise NotImplementedError


def export() -> None:
    raise NotImplementedError


def list_() -> None:
    raise NotImplementedError


def delete() -> None:
    raise NotImplementedError
