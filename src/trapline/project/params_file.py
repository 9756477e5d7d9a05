"""Creating and editing `params.yaml`, with the user's comments and order kept."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from trapline.errors import TraplineError
from trapline.files import write_text
from trapline.models.arm import Arm
from trapline.models.families import OWN_ARMS, SHIPPED_ARMS, parse_arm
from trapline.project.layout import Project
from trapline.section import Section
from trapline.stages.params import Params, read_yaml

_COMMENT_COLUMN = 32


class ParamsFile:
    """The file in memory, with whatever DVC needs and it lacks filled in."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._values = (read_yaml(path) if path.exists() else None) or CommentedMap()
        current = Params.parse(self._values, str(path))
        self._on_disk = self.text()
        for key, value in _spelt_out(Params()).items():
            if key not in self._values:
                self._values[key] = value
                _describe(self._values, key, Params)
        for name in current.active:
            self._add_arm(name)

    def params(self, source: str | None = None) -> Params:
        return Params.parse(self._values, source or str(self.path))

    def set(self, settings: Mapping[str, Any]) -> None:
        """Keys are dotted. `arms.*.KEY` stands for every active arm. An active arm's teacher becomes active too."""
        for key, value in settings.items():
            parts = key.split(".")
            if parts[0] == "active":
                self._activate([value] if isinstance(value, str) else value)
            elif parts[0] == "arms" and len(parts) > 2:
                for name in self._with_teachers() if parts[1] == "*" else parts[1:2]:
                    self._add_arm(name)
                    self._assign(["arms", name, *parts[2:]], value)
            else:
                self._assign(parts, value)
        self._with_teachers()
        self.params("--arm or --set")

    def text(self) -> str:
        text, yaml = io.StringIO(), YAML()
        yaml.width = 10_000
        yaml.representer.add_representer(type(None), lambda r, _: r.represent_scalar("tag:yaml.org,2002:null", "null"))
        yaml.dump(self._values, text)
        return text.getvalue()

    def save(self) -> None:
        if self.text() != self._on_disk:
            self._on_disk = self.text()
            write_text(self.path, self._on_disk)

    def _assign(self, parts: list[str], value: Any) -> None:
        section = self._values
        for depth, part in enumerate(parts[:-1]):
            section = section.setdefault(part, CommentedMap())
            if not isinstance(section, dict):
                name = ".".join(parts[: depth + 1])
                raise TraplineError(f"--set: '{name}' has no parts. Write --set {name}=VALUE.")
        section[parts[-1]] = _plain(value)

    def _activate(self, names: Any) -> None:
        if not (isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)):
            raise TraplineError(f"--set: 'active' can't be {names!r}. Write --set active=[NAME,NAME].")
        for name in names:
            self._add_arm(name)
            if name not in self._values["active"]:
                self._spell_out(name)
        self._values["active"] = _plain(names)

    def _with_teachers(self) -> list[str]:
        """`active`, once each teacher that it lacks has been put before its first pupil."""
        active = list(self._values["active"])
        for name in tuple(active):
            if (arm := self._arm(name)) and arm.teacher and arm.teacher not in active:
                active.insert(active.index(name), arm.teacher)
        if active != self._values["active"]:
            self._activate(active)
        return active

    def _arm(self, name: str) -> Arm | None:
        """None for a missing or faulty one, which `params` explains."""
        try:
            return parse_arm(dict(self._values["arms"][name]))
        except (KeyError, TypeError, ValueError, TraplineError):
            return None

    def _add_arm(self, name: str) -> None:
        if name in SHIPPED_ARMS and isinstance(self._values["arms"], dict):
            self._values["arms"].setdefault(name, _one_line(SHIPPED_ARMS[name]))

    def _spell_out(self, name: str) -> None:
        """An arm of one line, unless it has been trained: DVC would take the longer recipe for a new one."""
        arms, trained = self._values["arms"], Project(self.path.parent).path("model", name).exists()
        if (arm := self._arm(name)) and not trained and _is_one_line(arms[name]) and not _is_one_line(arms):
            arms[name] = _spelt_out(arm)


def params_here(settings: Mapping[str, Any] | None, root: Path = Path()) -> Params:
    """The folder's `params.yaml`, or the defaults, with `settings` on top. Nothing is saved."""
    params_file = ParamsFile(Project(root).params_file)
    params_file.set(settings or {})
    return params_file.params()


def parse_settings(pairs: Sequence[str]) -> dict[str, Any]:
    """`KEY=VALUE` pairs, each value read as it would be in `params.yaml`. `KEY=@FILE` reads it from a file."""
    settings = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise TraplineError(f"--set {pair} has no value. Write --set KEY=VALUE, such as --set train.epochs=20.")
        in_file = value.startswith("@")
        try:
            settings[key.strip()] = YAML(typ="safe", pure=True).load(Path(value[1:]).expanduser() if in_file else value)
        except OSError as error:
            raise TraplineError(f"--set {pair}: the file can't be read: {error.strerror}. Check the path.") from error
        except YAMLError as error:
            way_out = f"{' '.join(str(error).split())}. Mend that line." if in_file else "Put it in quotes."
            raise TraplineError(f"--set {pair}: the value is not valid YAML. {way_out}") from error
    return settings


def _spelt_out(section: Section) -> CommentedMap:
    """Every setting, with its description as a comment."""
    values = CommentedMap(section.model_dump(mode="json", by_alias=True))
    for name, field in type(section).model_fields.items():
        key, value = field.alias or name, getattr(section, name)
        if isinstance(value, Section):
            values[key] = _spelt_out(value)
        elif key == "arms":
            active = values["active"]
            values[key] = CommentedMap({arm: _spelt_out(value[arm]) for arm in active})
            values[key].update({arm: _one_line(recipe) for arm, recipe in OWN_ARMS.items() if arm not in active})
        else:
            values[key] = _plain(values[key])
            _describe(values, key, type(section))
    return values


def _one_line(arm: Arm) -> CommentedMap:
    """What differs from its family's defaults."""
    return _plain({"family": arm.family} | arm.model_dump(mode="json", by_alias=True, exclude_defaults=True))


def _is_one_line(value: Any) -> bool:
    return isinstance(value, CommentedMap) and bool(value.fa.flow_style())


def _describe(values: CommentedMap, key: str, section: type[Section]) -> None:
    if key in section.model_fields and (description := section.model_fields[key].description):
        values.yaml_add_eol_comment(description, key, column=_COMMENT_COLUMN)


def _plain(value: Any) -> Any:
    """As YAML holds it, with a list or a mapping on one line."""
    if isinstance(value, list | tuple | dict):
        value = CommentedMap(value) if isinstance(value, dict) else CommentedSeq(value)
        value.fa.set_flow_style()
    return str(value) if isinstance(value, Path) else value
