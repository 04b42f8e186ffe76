def fss() -> None:
    raise NotImplementedError
