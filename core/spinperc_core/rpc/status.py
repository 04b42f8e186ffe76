"""Errors to gRPC status codes, and back."""

import grpc

from spinperc_core import errors

_CODES: dict[type[errors.SpinpercError], grpc.StatusCode] = {
    errors.InputError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.NotFoundError: grpc.StatusCode.NOT_FOUND,
    errors.DamagedError: grpc.StatusCode.DATA_LOSS,
    errors.StoreError: grpc.StatusCode.FAILED_PRECONDITION,
    errors.UnavailableError: grpc.StatusCode.UNAVAILABLE,
    errors.OverloadedError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.CancelledError: grpc.StatusCode.CANCELLED,
}


def status_of(error: BaseException) -> grpc.StatusCode:
    known = (_CODES[kind] for kind in type(error).__mro__ if kind in _CODES)
    return next(known, grpc.StatusCode.INTERNAL)


def error_of(failure: grpc.RpcError, service: str) -> errors.SpinpercError:
    """The error that a failed call stands for."""
    kinds = {code: kind for kind, code in _CODES.items()}
    kind = kinds.get(failure.code(), errors.SpinpercError)
    return kind(f"{service} service: {failure.details()}")
