"""A model's parameters, MACs and FPS: as the paper counts them, and as they are executed here."""

import copy
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from torch.nn import functional as F
from torch.overrides import BaseTorchFunctionMode, TorchFunctionMode
from torch.utils.flop_counter import FlopCounterMode

from mmwxsod.analysis.figures import draw_table
from mmwxsod.apis.config import build_model
from mmwxsod.benchmark import paper
from mmwxsod.benchmark.tables import Column, Table
from mmwxsod.checkpoint.description import describe
from mmwxsod.deploy.fold import fold, why_not_fold
from mmwxsod.deploy.openvino_conversion import ConversionError, convert_model
from mmwxsod.deploy.openvino_runtime import as_backend
from mmwxsod.errors import MMWXSODError
from mmwxsod.models.wfanet import WFANet
from mmwxsod.runtime.compiling import accelerate
from mmwxsod.runtime.precision import DTYPES
from mmwxsod.speed.long_form import long_form
from mmwxsod.speed.timing import alternate
from mmwxsod.utils.files import PathLike

Size = tuple[int, int]

COLUMNS = {
    "paper_params": Column("Paper (M)", digits=2),
    "paper_macs": Column("Paper (G)", digits=2),
    "trained_params": Column("Trained (M)", digits=2),
    "executed_macs": Column("Executed MACs (G)", digits=2),
    "executed_fps": Column("Executed FPS", digits=1),
}
SIDES = range(32, 2049)


class _ThopCount(TorchFunctionMode):
    """thop's rules: convolutions, linear layers, and norms at 4 an element, but not attention's products.

    thop itself knows layers by their exact class, and would skip an adapted linear layer or a `LevelBatchNorm`.
    """

    macs = 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        output = func(*args, **kwargs)
        if func in (F.conv1d, F.conv2d, F.linear):
            self.macs += output.numel() * (args[1] if len(args) > 1 else kwargs["weight"])[0].numel()
        elif func is F.conv_transpose2d:  # Its weights are (in, out / groups, k, k).
            self.macs += output[:, 0].numel() * args[1].numel()
        elif func in (F.batch_norm, F.layer_norm):
            self.macs += output.numel() * (2 if kwargs.get("weight") is None else 4)
        return output


def paper_cost(model: WFANet, size: Size) -> dict[str, float]:
    """`params` in millions, and `macs` in billions as the authors count them: with thop, on the long form."""
    plain, count = long_form(model).eval(), _ThopCount()
    with torch.no_grad(), count:
        plain.infer(torch.zeros(1, 3, *size))
    return {"params": sum(parameter.numel() for parameter in model.parameters()) / 1e6, "macs": count.macs / 1e9}


def executed_macs(model: WFANet, size: Size) -> float:
    """Billions, in every convolution and matrix product of the folded model, attention's included."""

    def attention_flops(query: torch.Size, key: torch.Size, value: torch.Size, *_: Any, **__: Any) -> int:
        return 2 * query[:-1].numel() * key[-2] * (key[-1] + value[-1])

    # The counter does not know the CPU's fused attention, which older torch runs under a name that it knows.
    fused = getattr(torch.ops.aten, "_scaled_dot_product_flash_attention_for_cpu", None)
    counter = FlopCounterMode(display=False, custom_mapping={fused: attention_flops} if fused else {})
    folded = fold(copy.deepcopy(model))
    # Under any function mode, nn.MultiheadAttention gives up its single opaque kernel. With gradients on, our layers
    # give up oneDNN's operators, which the counter does not know either.
    with torch.enable_grad(), BaseTorchFunctionMode(), counter:
        folded.infer(torch.zeros(1, 3, *size))
    return counter.get_total_flops() / 2e9


def frame_rates(
    model: WFANet, size: Size, device: torch.device, dtype: torch.dtype, batch_size: int = 1, repeats: int = 10
) -> dict[str, float]:
    """Images a second through the network alone: `fps` for the long form in fp32, `executed_fps` as `predict` runs."""
    inputs = torch.randn(batch_size, 3, *size, device=device)
    plain = torch.no_grad()(long_form(model).eval().to(device).infer)
    calls = (partial(plain, inputs), _fast_call(model, inputs, dtype))
    alternate(*calls, repeats=4 if device.type == "cuda" else 1)  # Warm up; the third call records a CUDA graph.
    seconds = alternate(*calls, repeats=repeats)
    return {"fps": batch_size / seconds[0], "executed_fps": batch_size / seconds[1]}


def _fast_call(model: WFANet, inputs: torch.Tensor, dtype: torch.dtype) -> Callable[[], object]:
    """One pass over a batch as large as `inputs`: on OpenVINO where prediction would use it, and else on torch."""
    if inputs.is_cpu and not why_not_fold(model):
        size, precision = inputs.shape[2:], next(name for name, each in DTYPES.items() if each == dtype)
        with suppress(ConversionError):
            backend = as_backend(convert_model(copy.deepcopy(model), size, precision))
            pixels = torch.randint(256, (len(inputs), *size, 3), dtype=torch.uint8).numpy()
            return lambda: dict(backend.run(pixels))
    folded = fold(copy.deepcopy(model), dtype).to(inputs.device)
    return partial(accelerate(folded.infer), inputs.to(dtype, memory_format=torch.channels_last))


def input_size(config: Config, size: Size | None = None) -> Size:
    """`size`, or else what the config's test pipeline resizes to, or else the paper's."""
    height, width = size or describe(config)["input_size"] or (384, 384)
    if height not in SIDES or width not in SIDES:
        raise MMWXSODError(f"Each side must be {SIDES[0]} to {SIDES[-1]} pixels, not {height}x{width}.")
    return height, width


def config_stem(config: Config) -> str:
    """The name of the config's file, without its suffix."""
    return Path(config.filename or "config").stem


def cost_of(config: Config, size: Size | None = None, **timing: Any) -> dict[str, Any]:
    """One row of the cost table. With `timing`, the arguments of `frame_rates`, it is timed too."""
    size, model = input_size(config, size), build_model(config)
    counted, method = paper_cost(model, size), paper.method_of(config_stem(config))
    printed = paper.published("test_sys")[method] if method else {}
    return {
        "input": f"{size[0]}x{size[1]}",
        "params": counted["params"],
        **({"paper_params": printed["params"]} if printed else {}),
        "trained_params": sum(parameter.numel() for parameter in model.parameters() if parameter.requires_grad) / 1e6,
        "macs": counted["macs"],
        **({"paper_macs": printed["macs"]} if printed else {}),
        "executed_macs": executed_macs(model, size),
        **(frame_rates(model, size, **timing) if timing else {}),
    }


def note_on_paper(configs: Iterable[Config]) -> str:
    """What the paper's figures for these configs are, and which of them are wrong."""
    methods = dict.fromkeys(filter(None, (paper.method_of(config_stem(config)) for config in configs)))
    errors = [f"{method}: {paper.COST_ERRORS[method]}." for method in methods if method in paper.COST_ERRORS]
    return " ".join(["Paper: the WXSOD paper's Table 4 as printed, at 384x384.", *errors]) if methods else ""


def write_costs(rows: Mapping[str, Mapping[str, Any]], out: PathLike, note: str = "") -> Table:
    """Write cost.{csv,md,tex,png,pdf} in `out`."""
    keys = max(rows.values(), key=len)  # The paper's columns stay beside ours when the first row lacks them.
    rows = {label: {key: row.get(key) for key in keys} for label, row in rows.items()}
    table = Table(rows, label="Config", note=note, columns=COLUMNS)
    table.write(Path(out, "cost"))
    draw_table(table, ("params", "macs", "executed_macs", "fps", "executed_fps"), Path(out, "cost"))
    return table
