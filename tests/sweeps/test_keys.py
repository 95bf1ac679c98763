import functools
import types
from dataclasses import replace

import pytest
import torch

import lanes
from lanes.declarations.settings import SETTINGS
from lanes.sweeps.running.plan import Configuration
from lanes.sweeps.store import keys
from lanes.sweeps.store.fingerprint import fingerprint
from lanes.training import settings as settings_module

BASE = lanes.Settings("xor", optimiser="sgd", lane_loss="weights", samples=40)
CHANGES = {
    "data": "circle",
    "model": "Sine-ReLU(D)",
    "define": "Own = a*z^2, a = 2",
    "width": 8,
    "depth": 3,
    "lr": 0.123,
    "seed": 1,
    "init": "matched",
    "epochs": 7,
    "keep_last": True,
    "patience": 3,
    "batch_size": 5,
    "optimiser": "adam",
    "momentum": 0.5,
    "weight_decay": 0.5,
    "schedule": "cosine",
    "l1": 1e-9,
    "l2": 1e-9,
    "lane_loss": "contribution",
    "lane_alpha": 1.0,
    "lane_alpha_growth": 1.0,
    "batch_norm": True,
    "double_softmax": True,
    "squares": True,
    "products": True,
    "sines": True,
    "training_share": 0.5,
    "samples": 41,
    "noise": 0.1,
    "range": (0, 1),
    "ood_range": (0, 99),
    "data_seed": 1,
}


def key(settings):
    run = settings.resolved()
    return keys.run_key(Configuration.of(run).key, run.lr, run.seed)


@pytest.mark.parametrize("name", SETTINGS)
def test_every_setting_is_in_the_key(name):
    base = replace(BASE, data="sine") if name.endswith("range") else BASE
    base = replace(base, optimiser="adamw") if name == "weight_decay" else base
    base = replace(base, model="Own", define="Own = a*z^2, a = 1") if name == "define" else base
    assert key(replace(base, **{name: CHANGES[name]})) != key(base)


def test_the_same_run_has_one_key_however_it_is_spelt():
    usual = key(lanes.Settings())
    assert key(lanes.Settings("SINE", "relu-sine (d)", depth=2, epochs=200, lr=0.01, l1=0)) == usual
    assert key(lanes.Settings(momentum=0.1, weight_decay=2, lane_alpha=3)) == usual
    assert key(lanes.Settings(replace(lanes.load_data("sine"), name="mine"))) == usual


def test_one_changed_sample_or_new_numerics_change_the_key(monkeypatch):
    data, usual = lanes.load_data("sine"), key(lanes.Settings())
    y = data.test.y.copy()
    y[-1] += 0.001
    assert key(lanes.Settings(replace(data, test=data.test._replace(y=y)))) != usual
    monkeypatch.setattr(settings_module, "NUMERICS_VERSION", settings_module.NUMERICS_VERSION + 1)
    assert key(lanes.Settings()) != usual


def test_a_setting_added_later_changes_no_key_at_its_default(monkeypatch):
    settings = lanes.Settings().resolved().to_dict()
    monkeypatch.setitem(keys.SETTINGS, "dropout", keys.SETTINGS["l1"])
    found = [
        keys.configuration_key(settings | new, "", {}) for new in ({}, {"dropout": 0.0}, {"dropout": 0.1})
    ]
    assert found[0] == found[1] != found[2]


# The differences lie beyond the probed values or in the slope alone, so only the definition can show them.
DEFINITIONS = {
    "constant": "f = lambda z: z.clamp(max={})",
    "default": "def f(z, top={}): return z.clamp(max=top)",
    "closure": "f = (lambda top: lambda z: z.clamp(max=top))({})",
    "global": "top = {}\ndef f(z): return z.clamp(max=top)",
    "helper": "top = [{}]\ndef g(z): return [z.clamp(max=t) for t in top][0]\ndef f(z): return g(z)",
    "module attribute": "m = types.ModuleType('mine'); m.top = {}\ndef f(z): return z.clamp(max=m.top)",
    "tensor": "top = torch.tensor({})\ndef f(z): return torch.minimum(z, top)",
    "partial": "f = functools.partial(torch.clamp, max={})",
    "library module": "f = torch.nn.Hardtanh(-1e9, {})",
    "class": "class F:\n top = {}\n def __call__(self, z): return z.clamp(max=self.top)\nf = F()",
    "method": "class F:\n def g(self, z): return z.clamp(max=self.top)\no = F(); o.top = {}; f = o.g",
    "set": "s = {{'a', 'b', 'c', {}}}\ndef f(z): return z.clamp(max=max(s - set('abc')))",
    "recursion": "def f(z, n=1): return f(z, 0) if n else z.clamp(max={})",
    "backward": (
        "class F(torch.autograd.Function):\n @staticmethod\n def forward(c, z): return z.clone()\n"
        " @staticmethod\n def backward(c, g): return g * {}\nf = F.apply"
    ),
}


def define(source, top):
    names = {"torch": torch, "types": types, "functools": functools, "__name__": "notebook"}
    exec(source.format(top), names)
    return fingerprint(names["f"]).digest


@pytest.mark.parametrize("kind", DEFINITIONS)
def test_a_fingerprint_follows_the_definition(kind):
    source = DEFINITIONS[kind]
    assert define(source, 1e5) == define("\n\n" + source, 1e5) != define(source, 1e6)


def test_fingerprints_are_the_same_in_another_process(python):
    code = f"""
import functools, types, torch
from lanes.sweeps.store.fingerprint import fingerprint
for source in {list(DEFINITIONS.values())!r}:
    names = dict(torch=torch, types=types, functools=functools, __name__="__main__")
    exec(source.format(1e5), names)
    print(fingerprint(names["f"]).digest)
"""
    printed = python(code, PYTHONHASHSEED="1").communicate(timeout=300)[0].split()
    assert printed == [define(source, 1e5) for source in DEFINITIONS.values()]


def test_a_redefined_activation_is_trained_anew(sweep):
    def run(scale):
        lanes.register_activation("Mine", lambda z: torch.sin(scale * z))
        return sweep(model="Mine-ReLU(D)", samples=50)

    first, second = run(1), run(2)
    assert second.attrs["runs_trained"] == 2
    assert (first["test_loss"] != second["test_loss"]).all()
    with pytest.raises(lanes.LanesError, match="'Mine' has changed"):
        lanes.sweep_model(first)
    assert run(1).attrs["runs_trained"] == 0
