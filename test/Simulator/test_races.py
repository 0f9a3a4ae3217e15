"""The race detector, against a search of all pairs of accesses in random programs."""

from itertools import combinations

import numpy as np

from Simulator.harness import write_kernel

STEPS, THREADS = 4, 64
NOTHING, READ, WRITE, WARP_BARRIER, BLOCK_BARRIER = range(5)

# Each thread runs its column of a table of actions on one shared word.
INTERPRETER = f"""
  br label %step
step:
  %i = phi i32 [0, %entry], [%next, %done]
  %cell = getelementptr [{THREADS} x i32], ptr addrspace(1) %own, i32 %i
  %action = load i32, ptr addrspace(1) %cell
  switch i32 %action, label %done [
    i32 {READ}, label %read          i32 {WRITE}, label %write
    i32 {WARP_BARRIER}, label %warp  i32 {BLOCK_BARRIER}, label %block]
read:
  load i32, ptr addrspace(3) @word
  br label %done
write:
  %unique = ptrtoint ptr addrspace(1) %cell to i32
  store i32 %unique, ptr addrspace(3) @word
  br label %done
warp:
  call void @llvm.nvvm.bar.warp.sync(i32 -1)
  br label %done
block:
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  br label %done
done:
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, {2 * STEPS}
  br i1 %more, label %step, label %exit
exit:"""


def make_program(random):
    """Even rows hold a few accesses, and odd rows barriers."""
    program = np.full((2 * STEPS, THREADS), NOTHING, np.int32)
    rows = 2 * random.permutation(STEPS)
    for row, actions in zip(rows, [[WRITE], [WRITE], [READ] * 2, [READ]], strict=True):
        threads = random.choice([0, 1, 2, 32], len(actions), replace=False)
        program[row, threads] = actions
    barriers = random.choice(
        [NOTHING, WARP_BARRIER, BLOCK_BARRIER], STEPS, p=[0.1, 0.4, 0.5]
    )
    program[1::2] = barriers[:, None]
    return program


def has_race(program):
    accesses = np.argwhere(np.isin(program, [READ, WRITE]))
    for (start, a), (end, b) in combinations(accesses, 2):
        between = program[start:end, a]
        is_ordered = BLOCK_BARRIER in between or (
            a // 32 == b // 32 and WARP_BARRIER in between
        )
        if a != b and not is_ordered and WRITE in (program[start, a], program[end, b]):
            return True
    return False


def test_random_programs(simulator):
    prelude = "@word = addrspace(3) global i32 undef"
    kernel = write_kernel("sm_80", INTERPRETER, THREADS, prelude)
    random = np.random.default_rng(0)
    programs = [make_program(random) for _ in range(100)]
    assert 20 < sum(map(has_race, programs)) < 80
    for seed, program in enumerate(programs):
        if has_race(program):
            assert ": race: " in simulator.fault(kernel, [program], seed=seed)
        else:
            simulator.launch(kernel, [program], seed=seed)
