"""A local Ray cluster of two workers."""

import os

import pytest
import tilegpt

# Ray then keeps to the loopback address, and reports nothing.
os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")

THINGS = ["film", "soup", "hotel", "book", "train", "garden", "song", "phone", "shop", "game"]
VERDICTS = ["wonderful", "terrible", "great", "awful", "lovely", "boring", "perfect", "broken", "fun", "bad"]
OPTIONS = {"choices": [" good", " bad"], "temperature": 0}
BAD_ROWS = {17: None, 640: "long " * 2000}
NEAR_TIE = 0.1


def prompt(row):
    usual = f"{row // 100}. The {THINGS[row % 10]} was {VERDICTS[row // 10 % 10]}. It was very"
    return BAD_ROWS.get(row, usual)


@pytest.fixture
def ray(device):
    import ray

    ray.init("local", num_cpus=3, num_gpus=int(device != "cpu"), include_dashboard=False, object_store_memory=200 << 20)
    yield ray
    ray.shutdown()


def test_two_workers_label_rows_as_one_process_does_though_one_is_ended(ray, gpt2_name, device, tmp_path):
    from tilegpt.ray import Generate

    class Mortal(Generate):
        def __call__(self, rows):
            (tmp_path / f"worker-{os.getpid()}").touch()
            labelled = super().__call__(rows)
            if 500 in rows["id"] and not (tmp_path / "ended").exists():
                (tmp_path / "ended").touch()
                os.kill(os.getpid(), 9)
            return labelled

    data = ray.data.from_items([{"id": row, "prompt": prompt(row)} for row in range(1000)], override_num_blocks=20)
    rows = data.map_batches(
        Mortal,
        fn_constructor_kwargs={"model": gpt2_name, **OPTIONS},
        batch_size=50,
        compute=ray.data.ActorPoolStrategy(size=2),
        **({"num_cpus": 1} if device == "cpu" else {"num_gpus": 0.5}),
    ).take_all()
    rows.sort(key=lambda row: row["id"])
    assert [row["id"] for row in rows] == list(range(1000))
    assert (tmp_path / "ended").exists() and len(list(tmp_path.glob("worker-*"))) >= 2
    assert [row["id"] for row in rows if row["error"]] == list(BAD_ROWS)
    assert "a prompt is a str" in rows[17]["error"] and "context holds 1024" in rows[640]["error"]

    model, good = tilegpt.Model(gpt2_name, device), [row for row in rows if not row["error"]]
    for row, alone in zip(good, model.batch((row["prompt"] for row in good), **OPTIONS), strict=True):
        if row["text"] != alone.text:
            first, second = (model.score(label, context=row["prompt"]).log_likelihood for label in OPTIONS["choices"])
            assert abs(first - second) < NEAR_TIE, row
    assert {row["text"] for row in good} == set(OPTIONS["choices"])
