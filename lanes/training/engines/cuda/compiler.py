"""From CUDA C to a GPU's code, by NVRTC. It needs no GPU, and no CUDA toolkit."""

from lanes.training.engines.base import Unusable
from lanes.training.engines.cache import file_cache
from lanes.training.engines.cuda.bindings import nvrtc
from lanes.training.engines.cuda.source import read
from lanes.utils.errors import quote

# As on the CPU, denormal numbers are flushed and NaN propagates. Quotients and roots may be two units off in
# the last place.
_OPTIONS = "--std=c++17", "--ftz=true", "--prec-div=false", "--prec-sqrt=false"


def nvrtc_version() -> str:
    return "{}.{}".format(*nvrtc("nvrtcVersion"))


def kernel_image(source: str, architecture: int) -> bytes:
    """Compile what `kernel_source` gives, for a GPU of compute capability `architecture` / 10."""
    source = read("gpu.cuh") + source
    key = f"image {nvrtc_version()} {architecture} {_OPTIONS} {source}"
    if not (image := file_cache().get(key)):
        file_cache().set(key, image := _compile(source, architecture).hex())
    return bytes.fromhex(image)


def _compile(source: str, architecture: int) -> bytes:
    known = [each for each in nvrtc("nvrtcGetSupportedArchs") if each <= architecture]
    if not known:
        raise Unusable(f"NVRTC {nvrtc_version()} no longer compiles for a GPU as old as sm_{architecture}")
    # For a GPU newer than NVRTC, its driver finishes the job from portable code.
    target, kind = ("sm", "CUBIN") if architecture in known else ("compute", "PTX")
    options = [option.encode() for option in (f"--gpu-architecture={target}_{max(known)}", *_OPTIONS)]
    program = nvrtc("nvrtcCreateProgram", source.encode(), b"lanes.cu", 0, [], [])
    try:
        try:
            nvrtc("nvrtcCompileProgram", program, len(options), options)
        except Unusable as error:
            log = _fetch(program, "ProgramLog").decode(errors="replace").strip("\0\n")
            raise Unusable(f"the kernel does not compile: {quote(log, 600)}") from error
        return _fetch(program, kind)
    finally:
        nvrtc("nvrtcDestroyProgram", program)


def _fetch(program: object, what: str) -> bytes:
    content = bytearray(nvrtc(f"nvrtcGet{what}Size", program))
    nvrtc(f"nvrtcGet{what}", program, content)
    return bytes(content)
