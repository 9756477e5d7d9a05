"""`trapline cluster`, against a stand-in for Kubeflow that holds each request to the published API.

`kfp_server_api` is generated from that API's Swagger file, so its models are the oracle for every body.
"""

import json
import threading
from datetime import datetime, timezone
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import kfp_server_api as api
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.servers import free_ports
from trapline.cli import main
from trapline.cluster.cron import next_times, six_fields
from trapline.errors import TraplineError

TOKEN = "a-private-token"
JOB = ["--repo", "https://example.org/survey.git", "--image", "example.org/trapline:7"]
KINDS = {
    "experiments": ("V2beta1Experiment", "experiments", "experiment_id"),
    "runs": ("V2beta1Run", "runs", "run_id"),
    "recurringruns": ("V2beta1RecurringRun", "recurringRuns", "recurring_run_id"),
}


def conforms(value, kind):
    if kind.startswith("list["):
        return all(conforms(each, kind[5:-1]) for each in value)
    if (model := getattr(api, kind, None)) is None:
        return isinstance(value, {"str": str, "bool": bool, "int": int}.get(kind.partition("(")[0], dict))
    if hasattr(model, "allowable_values"):
        return value in model.allowable_values
    fields = {wire: model.openapi_types[name] for name, wire in model.attribute_map.items()}
    return all(key in fields and conforms(each, fields[key]) for key, each in value.items())


class Backend(BaseHTTPRequestHandler):
    def answer(self):
        address, held = urlsplit(self.path), self.server.held
        kind, _, target = address.path.removeprefix("/pipeline/apis/v2beta1/").partition("/")
        if kind not in KINDS:
            return 200, "text/html", "<h1>Log in</h1>"
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, "text/plain", f"Refused {self.headers['Authorization']}"
        (model, plural, key), query, found = KINDS[kind], dict(parse_qsl(address.query)), {}
        if self.command == "GET":
            assert conforms(json.loads(query.get("filter", "{}")), "V2beta1Filter")
            assert query["namespace"] == "wildlife"
            start, items = int(query.get("page_token", 0)), list(held[kind].values())
            found = {plural: items[start : start + 1], "next_page_token": str(start + 1) if items[start + 1 :] else ""}
        elif self.command == "DELETE":
            del held[kind][target]
        elif target:
            held[kind][target.removesuffix(":disable")]["status"] = "DISABLED"
        else:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if not conforms(body, model) or body.get("service_account") == "forbidden":
                return 400, "text/plain", "Invalid request"
            found = body | {key: f"id-{next(self.server.ids)}", "created_at": "2030-01-02T03:04:05Z"}
            held[kind][found[key]] = found
        return 200, "application/json", json.dumps(found)

    def respond(self):
        code, content_type, text = self.answer()
        self.send_response(code)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST = do_DELETE = respond  # noqa: N815

    def log_message(self, *arguments):
        pass


@pytest.fixture
def cluster(monkeypatch, capsys):
    """Runs a command, and gives its exit status and output."""
    server = HTTPServer(("127.0.0.1", 0), Backend)
    server.held, server.ids = {kind: {} for kind in KINDS}, iter(range(99))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def run(*arguments):
        code = main(["cluster", *arguments, "--namespace", "wildlife"])
        return code, "".join(capsys.readouterr())

    run.held, run.url = server.held, f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setenv("KF_PIPELINES_ENDPOINT", f"{run.url}/pipeline/")
    monkeypatch.setenv("TRAPLINE_KFP_TOKEN", TOKEN)
    yield run
    server.shutdown()
    server.server_close()


def test_the_oracle_refuses_what_the_api_does_not_have():
    assert conforms({"trigger": {"cron_schedule": {"cron": "0"}}, "mode": "ENABLE"}, "V2beta1RecurringRun")
    for wrong in ({"trigger": {"cron": "0"}}, {"mode": "ON"}, {"max_concurrency": 1}):
        assert not conforms(wrong, "V2beta1RecurringRun")


def test_submit_starts_a_run_that_status_then_lists(cluster):
    assert cluster("status") == (0, "No schedule.\nNo run.\n")
    for branch in ("main", "trial"):
        code, text = cluster("submit", *JOB, "--branch", branch, "--gpus", "2")
        assert code == 0, text
    (experiment,), (_, run) = cluster.held["experiments"].values(), cluster.held["runs"].values()
    assert (experiment["namespace"], run["experiment_id"]) == ("wildlife", experiment["experiment_id"])
    assert run["runtime_config"] == {"parameters": {"repository": JOB[1], "branch": "trial"}}
    assert JOB[3] in json.dumps(run["pipeline_spec"])
    assert TOKEN not in json.dumps(cluster.held) + text
    assert f"2030-01-02 03:04 UTC  PENDING    survey trial  {text.split()[-1]}" in cluster("status")[1]


def test_scheduling_again_replaces_only_this_branchs_schedule(cluster):
    cluster("schedule", "0 1 * * *", *JOB, "--branch", "trial")
    cluster("schedule", "0 1 * * *", *JOB)
    code, text = cluster("schedule", "30 2 * * 7", *JOB, "--repo", "https://example.org/survey/")
    trial, weekly = cluster.held["recurringruns"].values()
    assert (trial["display_name"], weekly["trigger"]) == ("survey trial", {"cron_schedule": {"cron": "0 30 2 * * 0"}})
    assert (weekly["no_catchup"], weekly["max_concurrency"]) == (True, "1")
    assert (code, text.count("  Sun "), text.count(" 02:30 UTC")) == (0, 3, 3)
    assert text in cluster("status")[1]


def test_a_refused_update_keeps_the_schedule_and_an_update_spares_its_running_run(cluster):
    cluster("schedule", "0 1 * * *", *JOB)
    ((old, schedule),) = cluster.held["recurringruns"].items()
    assert cluster("schedule", "0 2 * * *", *JOB, "--service-account", "forbidden")[0] == 2
    assert (list(cluster.held["recurringruns"]), schedule.get("status")) == ([old], None)
    cluster.held["runs"]["a"] = {"run_id": "a", "recurring_run_id": old, "state": "RUNNING"}
    cluster("schedule", "0 2 * * *", *JOB)
    assert [each.get("status") for each in cluster.held["recurringruns"].values()] == ["DISABLED", None]


def test_a_wrong_token_host_or_repository_gets_a_message_without_the_token(cluster, tmp_path):
    (tmp_path / "token").write_text("an-expired-token\r\n")
    for arguments, cause in (
        (["status", "--token-file", str(tmp_path / "token")], "401"),
        (["status", "--host", cluster.url], "not with the API"),
        (["status", "--host", f"http://127.0.0.1:{free_ports(1)[0]}"], "can't be reached"),
        (["submit", *JOB, "--repo", "."], "A pod can't reach"),
    ):
        code, text = cluster(*arguments)
        assert (code, cause in text, "expired-token" in text, TOKEN in text) == (2, True, False, False), text
    assert not any(cluster.held.values())


@pytest.mark.parametrize(
    ("cron", "expected"),
    [
        (" 0  2 * * MON ", "0 0 2 * * 1"),
        ("*/20 3 1,15 mar-may *", "0 0,20,40 3 1,15 3,4,5 *"),
        ("0 0 * jul wed,thu,fri", "0 0 0 * 7 3,4,5"),
        ("0 0 * * 5-7", "0 0 0 * * 0,5,6"),
        ("@weekly", "0 0 0 * * 0"),
    ],
)
def test_cron_gains_its_seconds_field_and_loses_its_dialect(cron, expected):
    assert six_fields(cron) == expected


@pytest.mark.parametrize(
    "cron",
    ["", "0 2 * *", "0 0 2 * * 1", "61 2 * * *", "0 2 L * *", "0 2 15W * *", "0 2 * * 1#2", "0 2 * * L5", "0 2 30 2 *",
     "R 2 * * *", "H 2 * * *"],
)  # fmt: skip
def test_cron_that_kubeflow_would_misread_is_refused(cron):
    with pytest.raises(TraplineError, match="Mondays"):
        six_fields(cron)


@given(st.sampled_from(["*", "1", "*/2", "1-7"]), st.sampled_from(["*", "7", "mon-fri", "*/3"]), st.integers(0, 23))
def test_the_times_sent_are_the_times_asked_for(day, weekday, hour):
    cron, now = f"5 {hour} {day} * {weekday}", datetime(2030, 1, 1, tzinfo=timezone.utc)
    assert next_times(six_fields(cron).removeprefix("0 "), 20, now) == next_times(cron, 20, now)
