"""Finding metrics and slices: by registered name, as `FILE.py:Class`, or as a class."""

import inspect
import re
from collections.abc import Iterable
from typing import Any

from bench.content import package_key
from bench.errors import BenchError, explain, refuse_unknown, unknown
from bench.evaluation.metric import NEEDS, AnyMetric, Measure, Metric, Slice, SliceMetric
from bench.evaluation.names import CUTOFFS, METRICS, SLICES
from bench.files import key_of
from bench.plugins import installed
from bench.scripts import run_script, script_of

MetricLike = str | AnyMetric | type[AnyMetric]
SliceLike = str | Slice | type[Slice]
MeasureLike = MetricLike | tuple[SliceLike, MetricLike] | Measure

_CUTOFF = "[1-9][0-9]{0,8}"
_KINDS: dict[str, tuple[type, ...]] = {"metric": (Metric, SliceMetric), "slice": (Slice,)}


def registered(kind: str) -> list[str]:
    """Ours in their order, then other packages'."""
    return list(dict.fromkeys([*(METRICS if kind == "metric" else SLICES), *sorted(installed(f"{kind}s"))]))


def _class_of(kind: str, address: str) -> Any:
    file = script_of(address)
    if address.endswith(".py"):
        raise BenchError(f"Name the class too, as in {address}:My{kind.capitalize()}.")
    if file is None and address not in registered(kind):
        raise unknown(kind, address, registered(kind))
    if file and not file.is_file():
        raise BenchError(f"There is no file {address.rpartition(':')[0]}.")
    try:
        if file is None:
            return installed(f"{kind}s")[address].load()
        module = run_script(file, f"newsbench_{kind}_{key_of(str(file))}", afresh=True)
    except Exception as error:
        raise BenchError(f"Could not load {address}: {explain(error)}") from error
    name = address.rpartition(":")[2]
    refuse_unknown(
        f"class in {file.name}", [name], [key for key, value in vars(module).items() if inspect.isclass(value)]
    )
    return getattr(module, name)


def _instance(kind: str, given: Any) -> Any:
    """Named, and with its source if it is installed."""
    found = _class_of(kind, given) if isinstance(given, str) else given
    if not issubclass(found if inspect.isclass(found) else type(found), _KINDS[kind]):
        raise BenchError(f"{given} is not a subclass of bench.{kind.capitalize()}.")
    if inspect.isabstract(found):
        raise BenchError(f"{found.__name__} must define {', '.join(sorted(found.__abstractmethods__))}.")
    one: Any = found() if inspect.isclass(found) else found
    if isinstance(given, str) and given in registered(kind):
        one.name, one.source = given, package_key(type(one).__module__.partition(".")[0])
    elif not one.source:
        one.name = one.name or type(one).__name__
        if one.name in registered(kind):
            raise BenchError(f"The {kind} name {one.name!r} is taken. Give {type(one).__name__} another `name`.")
    refuse_unknown(f"need of {one.name}", one.needs, NEEDS)
    one.title = one.title or one.name
    return one


def _at(metric: Any, k: int) -> AnyMetric:
    metric.k = k
    if not metric.name.endswith(f"@{k}"):
        metric.name, metric.title = f"{metric.name}@{k}", f"{metric.title}@{k}"
    return metric


def find_metric(given: MetricLike) -> AnyMetric:
    cutoff = re.fullmatch(r"(.*)@([^@:]*)", given) if isinstance(given, str) else None
    name = cutoff[1] if cutoff else given
    if isinstance(name, str) and ".py" not in name and name not in registered("metric"):
        cutoffs = [int(cutoff[2])] if cutoff and re.fullmatch(_CUTOFF, cutoff[2]) else CUTOFFS
        raise unknown("metric", str(given), [one.name for one in every_metric(cutoffs)])
    metric = _instance("metric", name)
    if not metric.has_cutoff:
        if cutoff:
            raise BenchError(f"{metric.name} takes no cut-off, so leave out @{cutoff[2]}.")
        return metric
    k = cutoff[2] if cutoff else str(metric.k)
    if not re.fullmatch(_CUTOFF, k):
        raise BenchError(f"{metric.name} needs a cut-off of 1 or more, as in {metric.name}@10.")
    return _at(metric, int(k))


def find_slice(given: SliceLike) -> Slice:
    found: Slice = _instance("slice", given)
    return found


def find_measure(given: MeasureLike) -> Measure:
    """Text is `[SLICE/]METRIC`, where either may be a file's class."""
    if isinstance(given, Measure):
        return given
    if isinstance(given, str):
        given = _parts(given.strip())
    part, metric = given if isinstance(given, tuple) else ("all", given)
    return Measure(find_slice(part), find_metric(metric))


def _parts(text: str) -> tuple[str, str]:
    if from_file := re.fullmatch(r"(.+?\.py:\w+)/(.+)", text):
        return from_file[1], from_file[2]
    head, slash, rest = text.partition("/")
    return (head, rest) if slash and (head in registered("slice") or ".py" not in rest) else ("all", text)


def every_metric(cutoffs: Iterable[int] = CUTOFFS) -> list[AnyMetric]:
    kinds = {name: _class_of("metric", name) for name in registered("metric")}
    names = [[f"{name}@{k}" for k in cutoffs] if kind.has_cutoff else [name] for name, kind in kinds.items()]
    return [find_metric(name) for group in names for name in group]


def every_slice() -> list[Slice]:
    return [find_slice(name) for name in registered("slice")]
