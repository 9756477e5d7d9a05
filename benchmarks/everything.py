"""Time every command and stage, through each interface and at each size. docs/speed.md has the method.

    python benchmarks/everything.py WORK_FOLDER
    python benchmarks/everything.py WORK_FOLDER --sizes mini --through cli --commands check split --peers

An option with nothing after it chooses nothing. The data sets that it makes are kept in WORK_FOLDER for the next time.
"""

import argparse
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
from machine import processor
from predict_inputs import made
from processes import measure
from real_data import DATA

from trapline.data.sample import write_sample
from trapline.files import read_json, write_json
from trapline.hardware import measuring
from trapline.project.dvc_file import DISTIL
from trapline.project.layout import Project
from trapline.project.params_file import parse_settings
from trapline.stages.params import Params

INTERFACES = ("cli", "python", "dvc", "kubeflow")
_STAGE_STARTS = re.compile(r"(?:Running stage|Executing task) \S*?'([^']+)'")
_IMPORT = re.compile(r"import time: +(\d+) \|")
_LUMINANCE_TABLE = re.compile(rb"\xff\xdb..\x00", re.DOTALL)


def write_tenfold(folder):
    """Ten times the cameras. A copy's pixels differ, or the store would have its features: one quantiser is changed."""
    (folder / "images").mkdir()
    for path in (DATA / "cct20-mini/annotations").glob("*.json"):
        coco, images, annotations = read_json(path), [], []
        for copy in range(10):
            annotations += [_prefixed(each, copy, "id", "image_id") for each in coco["annotations"]]
            for image in coco["images"]:
                images.append(_prefixed(image, copy, "id", "file_name", "location", "seq_id"))
                jpeg = bytearray((DATA / "cct20-mini/images" / image["file_name"]).read_bytes())
                jpeg[[*_LUMINANCE_TABLE.finditer(jpeg)][-1].end() + 1 + copy] += 1
                (folder / "images" / images[-1]["file_name"]).write_bytes(jpeg)
        write_json(folder / "annotations" / path.name, coco | {"images": images, "annotations": annotations})


def _prefixed(record, copy, *keys):
    return record | {key: f"{copy}-{record[key]}" for key in keys}


SIZES = {
    "sample": lambda work: made(work / "sample", write_sample),
    "mini": lambda work: (DATA / "cct20-mini").resolve(),
    "tenfold": lambda work: made(work / "tenfold", write_tenfold),
}


class StageLog:
    """Each stage's time, imports and memory, from the line that announces it to the next."""

    def __init__(self):
        self.name, self.usages, self.imports, self.current = "before", {}, defaultdict(float), ExitStack()

    def __call__(self, process, line):
        if started := _STAGE_STARTS.search(line):
            self.current.close()
            self.name = started[1]
            self.usages[self.name] = self.current.enter_context(measuring(process))
        elif imported := _IMPORT.search(line):
            self.imports[self.name] += int(imported[1]) / 1e6

    def table(self, project):
        """`work` is the stage's own time less its imports. All of `register` is tracking, so none of it is work."""
        self.current.close()
        table = pd.DataFrame({name: vars(usage) for name, usage in self.usages.items()}).T
        table["imports"] = pd.Series(self.imports)
        if project.timings_file.exists():
            costs = read_json(project.timings_file)
            own = table.index.map(lambda name: costs[name.replace(f"{DISTIL}@", "train@")]["seconds"]).to_numpy()
            table["work"] = (own - table["imports"]).clip(lower=0).where(table.index != "register", 0)
        return table


def prepared_command(interface, project, data, settings):
    """What runs the pipeline in the empty folder `project`, once the untimed steps before it are done."""
    options = ["--data", data, *(f"--set={setting}" for setting in settings)]
    if interface == "cli":
        return "trapline", "run", *options
    if interface == "python":
        return "python", "-c", f"import trapline; trapline.run({str(data)!r}, settings={parse_settings(settings)!r})"
    measure("trapline", "run", "--prepare", *options, folder=project.root)
    project.timings_file.unlink()
    if interface == "dvc":
        (project.root / "dvc.lock").unlink()
        shutil.rmtree(project.root / ".dvc/cache/runs")
        return "dvc", "repro"
    for step in (["remote", "add", "--default", "shelf", project.private / "remote"], ["push", "data.dvc"]):
        measure("dvc", *step, folder=project.root)
    for step in (["add", "."], ["-c", "user.name=benchmark", "-c", "user.email=", "commit", "-qm", "Prepare"]):
        subprocess.run(["git", *step], cwd=project.root, check=True)
    return "trapline", "cluster", "local"


def time_pipeline(command, project, env, work):
    """Returns the seconds of work. Kubeflow's tasks don't record theirs, so there `work` of another run stands."""
    log = StageLog()
    first = measure(*command, folder=project.root, env=env | {"PYTHONPROFILEIMPORTTIME": "1"}, on_line=log)
    table = log.table(project)
    work = table["work"].sum() if "work" in table else work
    overhead = f"{first.seconds - work:.1f} s, {1 - work / first.seconds:.1%}" if work else "not measured"
    print(table.round(1).to_string())
    print(f"In all {first.seconds:.1f} s and {first.peak_mb:.0f} MB; overhead {overhead}")
    print(f"With nothing to do: {measure(*command, folder=project.root, env=env).seconds:.2f} s")
    return work


def commands(data, model, out):
    """Each command's arguments on the command line, and in Python."""
    found, splits = str(out / "found.json"), str(out / "splits.csv")
    return {
        "check": ([data], [data]),
        "split": ([data, "--out", splits], [data, splits]),
        "predict": ([data, "--out", found, "--model", model], [data, found, model]),
        "evaluate": ([found, "--truth", data], [found, data]),
        "compare": ([], []),
    }


def time_commands(names, interface, project, data, arm):
    out = project.root.with_name(f"{project.root.name}-results")
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    for name, (typed, passed) in commands(str(data), str(project.path("export", arm)), out).items():
        if name in names:
            python = "python", "-c", f"import trapline; trapline.{name}(*{passed!r})"
            usage = measure(*(("trapline", name, *typed) if interface == "cli" else python), folder=project.root)
            print(f"{name:10}{usage.seconds:8.2f} s{usage.peak_mb:7.0f} MB")


def peers(project, work, arm):
    """The benchmarks that set a command or a stage beside its peer."""
    return {
        "check": ["large_catalog.py"],
        "evaluate": ["scoring.py"],
        "predict": ["predict_speed.py", "default", "--model", project.path("export", arm), "--work", work / "cards"],
        "train": ["yolo_train.py", "speed"],
        "run": ["same_time.py", project.root, work / "same-time"],
    }


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=lambda text: Path(text).resolve())
    names = {"commands": commands("", "", Path()), "peers": peers(Project(Path()), Path(), "")}
    for option, choices in ({"sizes": SIZES, "through": INTERFACES} | names).items():
        parser.add_argument(f"--{option}", nargs="*", choices=list(choices), default=list(choices))
    parser.add_argument("--arm", choices=Params().arms, default=Params().active[0])
    parser.add_argument("--shrunk", action="store_true", help="the toy arm of --quick, but on all the images")
    parser.add_argument("--store", type=Path, help="one store for every run, in place of an empty one for each")
    args = parser.parse_args()
    if "evaluate" in args.commands and "predict" not in args.commands:
        parser.error("evaluate scores what predict wrote")
    if {"predict", "run"} & set(args.peers) and not (args.sizes and {"cli", "python", "dvc"} & set(args.through)):
        parser.error("the peers of predict and run need a size, and an interface other than kubeflow")
    return args


def main():
    args, finished = parse_arguments(), {}
    recipe = [f"arms.{args.arm}={Params().arms[args.arm].shrunk().model_dump_json()}"] if args.shrunk else []
    env = {"TRAPLINE_STORE": str(args.store.resolve())} if args.store else {}
    sys.stdout.reconfigure(line_buffering=True)
    print(f"{processor()}\ntrapline --help: {measure('trapline', '--help').seconds:.2f} s")
    for size in args.sizes:
        data, work = SIZES[size](args.work), None
        for interface in (each for each in INTERFACES if each in args.through):
            print(f"\n== {size}, through {interface}")
            project = Project(args.work / f"{size}-{interface}")
            shutil.rmtree(project.root, ignore_errors=True)
            project.root.mkdir(parents=True)
            command = prepared_command(interface, project, data, [*recipe, f"active={args.arm}"])
            work = time_pipeline(command, project, env, work)
            if interface != "kubeflow":
                finished[size] = project
            if interface in ("cli", "python"):
                time_commands(args.commands, interface, project, data, args.arm)
    project = finished.get("mini") or next(iter(finished.values()), Project(args.work))
    for name, (script, *arguments) in peers(project, args.work, args.arm).items():
        if name in args.peers:
            print(f"\n== {name}, beside its peer")
            subprocess.run([sys.executable, Path(__file__).with_name(script), *map(str, arguments)], check=True)


if __name__ == "__main__":
    main()
