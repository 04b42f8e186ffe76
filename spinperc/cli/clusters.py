def clusters() -> None:
    raise NotImplementedError
