"""The sides of a shape systematic from events, envelopes and replicas, then mirrored, smoothed and symmetrised."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from likespec.arrays import Floats
from likespec.documents import Assembled, LocatedDict
from likespec.numerics.smoothing import noise_share, smooth_353qh, smooth_ratio
from likespec.spec.binning import Axis, Contents, is_nested, read_contents, read_errors, read_event_sums
from likespec.spec.items import Attempts, Item, counted
from likespec.spec.limits import check_magnitude
from likespec.spec.matrices import read_matrix, read_side_rows
from likespec.spec.migration import migration_variances, moved_template
from likespec.spec.scope import Scope
from likespec.spec.source.samples import NOMINAL_WEIGHT, SIDES
from likespec.spec.types import NOISE, Step, WrittenSides

MAX_SMOOTHED_BINS = 1000  # `smooth: true` decomposes a matrix of so many rows and columns for each side
_FEWEST_SMOOTHED = 3
_FLAT = 1e-9  # the spread that rounding leaves in a constant ratio
_NOTICEABLE = 0.005  # noise that moves no bin by this share is not worth a flag
_SETS = ("envelope", "replicas")


class _Rows(NamedTuple):
    """Templates, as (rows, bins), with the variances of their differences from the nominal one if those are known."""

    values: Floats
    variances: Floats | None


def needs_steps(systematic: Any) -> bool:
    """Whether its `shape` is more than plain numbers. Those of other programs' models never are."""
    if not isinstance(systematic, LocatedDict):
        return False
    shape = systematic["shape"]
    sources = [side for key in ("up", "down") if isinstance(side := shape.get(key), dict)]
    has_errors = any(isinstance(side, Assembled) or str(side.get("file")).lower().endswith(".root") for side in sources)
    return has_errors or any(map(shape.get, _SETS)) or bool(systematic.get("smooth") or systematic.get("symmetrise"))


def event_sides(shape: Item, scope: Scope) -> Iterator[Item]:
    """The sources in a `shape` that are to be histogrammed, if they hold events."""
    meaning = scope.names.meanings.get(shape.ancestor(1).key)
    is_vector = isinstance(meaning, tuple) and meaning[0] is not None
    for key in SIDES if shape else ():
        yield from (side for side in _members(shape[key]) if side.is_mapping and (side["reweight"] or not is_vector))


def _members(item: Item) -> list[Item]:
    return list(item) if item.key in _SETS and item.is_list else [item] if item else []


def varied_sides(shape: Item, written: WrittenSides, axis: Axis, scope: Scope) -> WrittenSides:
    """`written` names the nuisances, and lacks its sides."""
    return _Systematic(shape, written, axis, scope).sides()


class _Systematic:
    def __init__(self, shape: Item, written: WrittenSides, axis: Axis, scope: Scope) -> None:
        self.shape, self.written, self.axis, self.scope = shape, written, axis, scope
        self.systematic, self.component = shape.ancestor(1), shape.ancestor(3)
        self.name = self.systematic.key
        self.size = None if written.nuisances == (self.name,) else len(written.nuisances)
        self.template = self.component["template"] or self.component["shape"]["histogram"]["contents"]
        is_stored = self.template.is_mapping or is_nested(self.template)
        self.is_constant = is_stored or not scope.expression(self.template).symbols

    def sides(self) -> WrittenSides:
        shape, smooth, symmetrise = self.shape, self.systematic["smooth"], self.systematic["symmetrise"]
        combined = next((shape[key] for key in _SETS if shape[key]), None)
        if combined and (other := next((key for key in SIDES if shape[key] and key != combined.key), None)):
            raise shape[other].key_mistake(f"'{combined.key}' gives both sides, so '{other}' cannot stand beside it")
        if not self.is_constant:
            return self._of_varying_template(combined or (smooth.value and smooth) or (symmetrise.value and symmetrise))
        self.fine = self._nominal(self.axis.unmerged)
        self.nominal = nominal = self.axis.merged(self.fine.values)
        up, down = self._combined(combined) if combined else self._mirrored()
        steps = [Step(self.name, combined.key, f"of {counted(self.count, 'template')}")] if combined else []
        before = up.values, down.values
        if smooth.value:
            up, down = (_Rows(self._smoothed(side, smooth), None) for side in (up, down))
            is_flat = all(
                np.ptp(_ratios(side.values, nominal)[:, nominal > 0] if nominal.max() > 0 else 0) < _FLAT
                for side in (up, down)
            )
            fewest = _FEWEST_SMOOTHED + (smooth.value is True)  # a mean, a slope and a bend fit any three bins
            how = "by 353QH" if smooth.value == "353qh" else "to a flat ratio" if is_flat else "by its errors"
            steps += [Step(self.name, "smoothed", how, before)] if len(nominal) >= fewest else []
        noisy = [Step(self.written.nuisances[row], NOISE, "") for row in _noisy_rows(up, down, nominal)]
        ups, downs = up.values, down.values
        if symmetrise.value:
            ups, downs = _either_way(nominal, (ups - downs) / 2)
            steps.append(Step(self.name, "symmetrised", "", before))
        return replace(self.written, up=ups, down=downs, relative=False, steps=(*steps, *noisy))

    def _of_varying_template(self, step: Any) -> WrittenSides:
        if step:
            raise step.key_mistake(f"'{step.key}' needs a template of constants", "move the parameters to 'scale'")
        up, down = (self._read(self.shape[key]).values if self.shape[key] else None for key in ("up", "down"))
        return replace(self.written, up=up, down=down)

    def _nominal(self, axis: Axis) -> Contents:
        contents = read_contents(self.template, axis, self.scope, f"the template of '{self.component.key}'")
        if self.component["errors"] and not self.component["response"]:
            return contents._replace(errors=read_errors(self.component["errors"], contents, axis, self.scope))
        return contents

    def _read(self, side: Item) -> _Rows:
        """As it is written, in the bins before any merging, and with its own variances."""
        axis, subject = self.axis.unmerged, f"this side of '{self.name}'"
        is_set = side.key in _SETS or side.ancestor(1).key in _SETS
        if side["reweight"]:
            values, variances = read_event_sums(side, axis, self.scope)[..., :-1]
            check_magnitude(side, values)
            needed = len(values) or self.size or 1 if is_set else self.size or 1
            if not len(values):  # no event is selected, so the length of the arrays is not known
                values = variances = np.zeros((needed, values.shape[1]))
            if len(values) != needed:
                hint = (
                    f"take one, as in v[0], use 'replicas' or 'envelope', or declare a nuisance of size {len(values)}"
                )
                found = counted(len(values), "entry", "entries")
                raise side["reweight"].mistake(f"this has {found}, but '{self.name}' has {needed}", hint)
            return _Rows(values, variances)
        if self.size is not None:
            return _Rows(read_side_rows(side, subject, (self.size, axis.size or 0), self.scope), None)
        if side.key in _SETS:
            if not (side["name"] and side["file"]):
                raise side.mistake(
                    f"'{side.key}' is a list of sides, a 'reweight' that is an array, or a matrix in a file"
                )
            rows = read_matrix(side, self.scope, subject)
            axis.check_size(side, rows.shape[1], "each row")
            return _Rows(rows, None)
        contents = read_contents(side, axis, self.scope, subject)
        return _Rows(contents.values[None], None if contents.errors is None else contents.errors[None] ** 2)

    def _whole(self, side: Item) -> _Rows:
        (values, variances), (nominal, errors, *_) = self._read(side), self.fine
        if self.written.relative:
            if side["reweight"]:
                raise side["reweight"].key_mistake("'reweight' gives a whole template, so it cannot be 'relative'")
            values, variances = replace(self.written, up=values, down=values).whole(nominal, False).up, None
        if template := moved_template(side, self.axis):
            return _Rows(self.axis.merged(values), migration_variances(side, template, self.axis, self.scope)[None])
        if not side[NOMINAL_WEIGHT]:  # two samples, of which one with unknown errors is taken to be like the other
            known = [part for part in (variances, None if errors is None else errors**2) if part is not None]
            variances = np.broadcast_to(known[0] + known[-1], values.shape) if known else None
        return _Rows(self.axis.merged(values), None if variances is None else self.axis.merged(variances))

    def _mirrored(self) -> tuple[_Rows, _Rows]:
        with Attempts() as attempt:
            up, down = (attempt(self._whole, self.shape[key]) if self.shape[key] else None for key in ("up", "down"))
        if up and down:
            return up, down
        sides = replace(self.written, up=up and up.values, down=down and down.values, relative=False)
        whole = sides.whole(self.nominal, bool(self.component["morphing"]["logarithmic"].value))
        variances = next(side.variances for side in (up, down) if side)
        return up or _Rows(whole.up, variances), down or _Rows(whole.down, variances)

    def _combined(self, item: Item) -> tuple[_Rows, _Rows]:
        if self.size is not None:
            raise item.key_mistake(f"'{item.key}' gives one pair of sides, but '{self.name}' is a vector")
        with Attempts() as attempt:
            members = [attempt(self._whole, member) for member in _members(item)]
        shifts = np.vstack([member.values for member in members]) - self.nominal
        known = [member.variances for member in members if member.variances is not None]
        variances, self.count = np.vstack(known) if len(known) == len(members) else None, len(shifts)
        if item.key == "replicas":
            up, down = _either_way(self.nominal, np.sqrt(np.mean(shifts**2, axis=0, keepdims=True)))
            variances = None if variances is None else variances.mean(axis=0, keepdims=True)
            return _Rows(up, variances), _Rows(down, variances)

        def extreme(sign: int) -> _Rows:
            rows = (sign * shifts).argmax(axis=0)[None]
            shift = sign * np.maximum(sign * np.take_along_axis(shifts, rows, 0), 0)
            return _Rows(
                _floored(self.nominal + shift, self.nominal),
                None if variances is None else np.take_along_axis(variances, rows, 0),
            )

        return extreme(1), extreme(-1)

    def _smoothed(self, side: _Rows, smooth: Item) -> Floats:
        nominal, channel = self.nominal, self.component.ancestor(2)
        if len(self.axis.grid) > 1:
            raise smooth.key_mistake(
                f"'smooth' follows one observable, but '{channel.key}' has several", "leave it out of 'channels'"
            )
        if len(nominal) < _FEWEST_SMOOTHED:
            return side.values
        if smooth.value == "353qh":
            curves = np.array([smooth_353qh(row) for row in _ratios(side.values, nominal)])
        elif side.variances is None:
            hint = "give the component 'errors', or use 'smooth: 353qh'"
            raise smooth.mistake(
                f"this weighs bins by their simulation errors, but '{self.component.key}' has none", hint
            )
        elif len(nominal) > MAX_SMOOTHED_BINS:
            raise smooth.mistake(f"this smooths {len(nominal):,} bins, more than the limit of {MAX_SMOOTHED_BINS:,}")
        else:
            curves, filled = _ratios(side.values, nominal), nominal > 0
            for curve, variances in (
                zip(curves, side.variances, strict=True) if filled.sum() >= _FEWEST_SMOOTHED else ()
            ):
                curve[filled] = smooth_ratio(curve[filled], np.sqrt(variances[filled]) / nominal[filled])
        smoothed = _floored(curves * nominal, nominal)
        before, after = side.values.sum(axis=1, keepdims=True), smoothed.sum(axis=1, keepdims=True)
        return np.where(before * after > 0, smoothed * (before / after), side.values)


def _ratios(values: Floats, nominal: Floats) -> Floats:
    return np.divide(values, nominal, out=np.ones(values.shape), where=nominal > 0)


def _floored(values: Floats, nominal: Floats) -> Floats:
    return np.where(nominal < 0, values, np.maximum(values, 0))


def _either_way(nominal: Floats, shift: Floats) -> tuple[Floats, Floats]:
    return _floored(nominal + shift, nominal), _floored(nominal - shift, nominal)


def _noisy_rows(up: _Rows, down: _Rows, nominal: Floats) -> Iterator[int]:
    """Those in which simulation errors account for more than half of Σ(Δ/σ)², on both sides."""
    if up.variances is None or down.variances is None:
        return
    for row in range(len(up.values)):
        if all(
            _is_noise(side.values[row], variances[row], nominal)
            for side, variances in ((up, up.variances), (down, down.variances))
        ):
            yield row


def _is_noise(values: Floats, variances: Floats, nominal: Floats) -> bool:
    judged = (variances > 0) & (nominal > 0)
    shifts, errors = (values - nominal)[judged] / nominal[judged], np.sqrt(variances[judged]) / nominal[judged]
    if not (np.abs(shifts) > _NOTICEABLE).any() or (mean_square := np.mean((shifts / errors) ** 2)) > 2:
        return False
    return not _FEWEST_SMOOTHED <= len(shifts) <= MAX_SMOOTHED_BINS or bool(
        mean_square < 2 * noise_share(shifts, errors)
    )
