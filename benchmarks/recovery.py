"""How much of what a lasting fault costs a published walking robot is won back, in lives of 60 s.

    python -m benchmarks.recovery DIR [--set table|others|healing|logs] [--method M] [--effort E]

It needs the test data, and the `walkers` module beside it on PYTHONPATH. Bundles are made by `onelife pack`
with no edits. They and the lives are kept in DIR and used again. No life is told its reward.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from runtime.cli.common import print_table
from runtime.core.arrays import F64
from runtime.launch import open_life
from runtime.models.bundle import load_bundle
from runtime.sim.gym_body import env_profile, make_env

STEPS, HEALS_AT = 3000, 1250
EARLY, LATE = slice(250, 750), slice(STEPS // 2, STEPS)
LOGS = 5
ROBOTS = {"go1": "walkers:Go1-v0", "berkeley-humanoid": "walkers:BerkeleyHumanoid-v0"}
GO1 = "weak:0.2:6,7,8 encoder:0.5:8 bias:0.5:8 payload:10 slip:0.08 lock:0:1 delay:28"
SETS = {
    "table": {"go1": GO1, "berkeley-humanoid": "weak:0.5:0,1,2,3,4,5 encoder:0.2:2 payload:4 delay:30"},
    # Never tuned on: other joints and sizes, pairs, and faults too mild to matter or too severe to mend.
    "others": {
        "go1": "weak:0.3:0,1,2 encoder:-0.4:4 lock:0:9 bias:0.4:5+delay:20 weak:0.85:3 weak:0.05:0,1,2,3,4,5",
        "berkeley-humanoid": "bias:0.25:9 weak:0.6:6,7,8,9,10,11+payload:2 payload:0.5 weak:0.15:3,9",
    },
    "healing": {
        "go1": f"lock:0:1@{HEALS_AT} encoder:0.5:8@{HEALS_AT}",
        "berkeley-humanoid": f"payload:4@{HEALS_AT}",
    },
    "logs": {"go1": GO1},
}


class Lives(NamedTuple):
    rewards: F64  # [life, step]
    falls: F64  # for each life
    learner_s: float  # its processor time in a life


def bundle_of(folder: Path, robot: str, from_logs: bool) -> Path:
    def onelife(*words: object) -> None:
        subprocess.run([sys.executable, "-m", "runtime", *map(str, words)], check=True, stdout=sys.stderr)

    bundle, env = folder / (robot + "-logs" * from_logs), ROBOTS[robot]
    if not bundle.exists():
        os.environ.update(WALKER_FAULT="none", WALKER_REWARD="hidden" if from_logs else "shown")
        policy = Path(os.environ["ONELIFE_TEST_DATA"], "robots", robot, "policy.onnx")
        onelife("pack", policy, "-o", bundle, "--env", env)
        logs = [folder / f"{robot}-{seed}.mcap" for seed in range(LOGS * from_logs)]
        for seed, log in enumerate(logs):
            open_life(model=bundle, env=env, mode="frozen", seed=seed).live(STEPS, log)
        if logs:
            onelife("fit", bundle, "--logs", *logs)
    return bundle


def live(bundle: Path, env: str, fault: str, method: str, effort: float, seed: int) -> dict[str, Any]:
    os.environ.update(WALKER_FAULT=fault, WALKER_REWARD="hidden")
    profile = env_profile(make_env(env), load_bundle(bundle)).changed({"learning": {"effort": effort}})
    launch, spent = open_life(profile, bundle, env=env, mode=method, seed=seed), [0.0]
    life, walker = launch.life, launch.life.body.env.unwrapped  # type: ignore[attr-defined]

    def timed(call: Any) -> Any:
        def run(*given: Any) -> Any:
            began_s, result = time.thread_time(), call(*given)
            spent[0] += time.thread_time() - began_s
            return result

        return run

    if learner := life.learner:
        vars(learner).update(observe=timed(learner.observe), work=timed(learner.work))
    life.observers.append(lambda _: life.end() if walker.steps >= STEPS else None)
    launch.live(2 * STEPS)  # A fall takes a tick that is no step.
    return {"rewards": walker.rewards[:STEPS], "falls": len(walker.falls), "learner_s": spent[0]}


def lives(bundle: Path, env: str, fault: str, method: str, effort: float, seeds: range) -> Lives:
    kept = []
    for seed in seeds:
        who = f"{bundle.name} {effort:g}" if method != "frozen" else bundle.name.removesuffix("-logs")
        path = bundle.parent / f"{who} {method} {fault} {seed}.npz"
        if not path.exists():
            np.savez(path, **live(bundle, env, fault, method, effort, seed))
        kept.append(dict(np.load(path)))
    rewards, falls, spent = (np.array([each[name] for each in kept]) for name in Lives._fields)
    return Lives(rewards, falls, spent.mean())


def won_back(ours: Lives, frozen: Lives, healthy: Lives, steps: slice) -> float:
    got, lost, whole = (each.rewards[:, steps].mean() for each in (ours, frozen, healthy))
    return float((got - lost) / (whole - lost)) if whole - lost > 0.01 * whole else np.nan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--set", choices=SETS, default="table")
    parser.add_argument("--fault", action="append", help="only those that begin with this")
    parser.add_argument(
        "--method", default="onelife", help="another is also compared with onelife, life by life"
    )
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=100, help="the first of the seeds")
    parser.add_argument("--lives", type=int, default=5)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    seeds, rows, shares = range(args.seed, args.seed + args.lives), [], []
    differences: list[tuple[float, float]] = []
    for robot, faults in SETS[args.set].items():
        given = bundle_of(args.folder, robot, args.set == "logs"), ROBOTS[robot]
        healthy = lives(*given, "none", "frozen", 1, seeds)
        for fault in ["none", *faults.split()]:
            if not fault.startswith(tuple(args.fault or [""])):
                continue
            frozen = lives(*given, fault, "frozen", 1, seeds)
            ours = lives(*given, fault, args.method, args.effort, seeds)
            shares.append([won_back(ours, frozen, healthy, span) for span in (EARLY, LATE)])
            after = np.s_[:, HEALS_AT + 500 : HEALS_AT + 1000]
            rows.append([
                robot, fault, *(f"{each.rewards.mean():.3f} ({each.falls.sum()})" for each in (frozen, ours)),
                *("" if np.isnan(share) or "@" in fault else f"{share:.0%}" for share in shares[-1]),
                f"{ours.rewards[after].mean() / healthy.rewards[after].mean():.1%}" * ("@" in fault),
                f"{ours.learner_s / 60:.1%}",
            ])  # fmt: skip
            print(*rows[-1], file=sys.stderr, flush=True)
            if args.method != "onelife":
                whole = lives(*given, fault, "onelife", 1, seeds)
                differences += zip(
                    (ours.rewards - whole.rewards).mean(axis=1), ours.falls - whole.falls, strict=True
                )
    print_table(
        ["Robot", "Fault", "Frozen (falls)", args.method, "5 to 15 s", "Last 30 s", "Healed", "Core"], rows
    )
    if args.set != "healing":
        early, late = np.nanmean(np.minimum(shares, 1), axis=0)
        print(f"Won back, at most 100% of each: {early:.0%} from 5 to 15 s, {late:.0%} in the last 30 s")
    for name, values in zip(("reward a step", "falls a life"), np.transpose(differences), strict=False):
        interval = 2 * values.std(ddof=1) / len(values) ** 0.5
        print(f"Against onelife, {name}: {values.mean():+.4f} ± {interval:.4f}")


if __name__ == "__main__":
    main()
