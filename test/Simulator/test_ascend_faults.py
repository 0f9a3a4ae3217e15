"""Breaks a correct Ascend kernel in one place, and expects to be caught."""

import numpy as np
import pytest

from Simulator.ascend_kernels import ENTRY, lower_kernel, make_kernel, write_module

CHIP = "ascend910b"
M, K, N = 40, 80, 32
VIEW = "strided<[?, 1], offset: ?>"


def write_load(name, source, rows, row):
    """Up to 32x64 bytes, padded with zeros."""
    part = "memref<?x?xi8, strided<[64, 1]>>"
    return f"""
    %{name}g = memref.reinterpret_cast {source} to offset: [{row}],
        sizes: [{rows}, %depth], strides: [%K, 1]
        : memref<?xi8> to memref<?x?xi8, {VIEW}>
    %{name}l = memref.alloc() : memref<32x64xi8>
    annotation.mark %{name}l {{hivm.multi_buffer = 2 : i32}} : memref<32x64xi8>
    %{name}s = memref.subview %{name}l[0, 0] [{rows}, %depth] [1, 1]
        : memref<32x64xi8> to {part}
    hivm.hir.load ins(%{name}g : memref<?x?xi8, {VIEW}>) outs(%{name}s : {part})
        pad_mode = <PadValue> pad_value = %zero : i8 left_padding_num = %c0 : index
        init_out_buffer = true
    %{name} = bufferization.to_tensor %{name}l restrict writable : memref<32x64xi8>"""


# Each block multiplies up to 32 rows, and converts the sums to f32.
PRODUCT = f"""
  %zero = arith.constant 0 : i8
  %c0 = arith.constant 0 : index
  %c32 = arith.constant 32 : index
  %c64 = arith.constant 64 : index
  %block = hivm.hir.get_block_idx -> i64
  %tile = arith.index_cast %block : i64 to index
  %row = arith.muli %tile, %c32 : index
  %left = arith.subi %M, %row : index
  %rows = arith.minsi %left, %c32 : index
  %start = arith.muli %row, %K : index
  %empty = tensor.empty() : tensor<32x32xi32>
  %sums = scf.for %k = %c0 to %K step %c64 iter_args(%c = %empty)
      -> tensor<32x32xi32> {{
    %rest = arith.subi %K, %k : index
    %depth = arith.minsi %rest, %c64 : index
    %corner = arith.addi %start, %k : index
    {write_load("a", "%A", "%rows", "%corner")}
    {write_load("b", "%B", "%c32", "%k")}
    %first = arith.cmpi eq, %k, %c0 : index
    %next = hivm.hir.mmadL1 {{b_transpose}} ins(%a, %b, %first, %c32, %c64, %c32
        : tensor<32x64xi8>, tensor<32x64xi8>, i1, index, index, index)
        outs(%c : tensor<32x32xi32>) -> tensor<32x32xi32>
    scf.yield %next : tensor<32x32xi32>
  }}
  %blank = tensor.empty() : tensor<32x32xf32>
  %floats = hivm.hir.vcast ins(%sums : tensor<32x32xi32>)
      outs(%blank : tensor<32x32xf32>) -> tensor<32x32xf32>
  %part = tensor.extract_slice %floats[0, 0] [%rows, 32] [1, 1]
      : tensor<32x32xf32> to tensor<?x32xf32>
  %place = arith.muli %row, %c32 : index
  %out = memref.reinterpret_cast %C to offset: [%place], sizes: [%rows, 32],
      strides: [%c32, 1] : memref<?xf32> to memref<?x32xf32, {VIEW}>
  hivm.hir.store ins(%part : tensor<?x32xf32>) outs(%out : memref<?x32xf32, {VIEW}>)
"""
PARAMETERS = (
    "%A: memref<?xi8>, %B: memref<?xi8>, %C: memref<?xf32>, %M: index, %K: index"
)

random = np.random.default_rng(0)
A, B = (random.integers(-128, 128, (rows, K)).astype(np.int8) for rows in (M, N))
ARGUMENTS = [A, B, np.zeros((M, N), np.float32), M, K]
EXPECTED = A.astype(int) @ B.T


def make_product(run, chip=CHIP, old="", new=""):
    assert old in PRODUCT
    body = PRODUCT.replace(old, new)
    return make_kernel(run, chip, write_module(chip, PARAMETERS, body))


@pytest.fixture(scope="module")
def product(run):
    return make_product(run)


@pytest.mark.parametrize("chip", [CHIP, "ascend950"])
def test_the_kernel_is_correct(run, simulator, chip):
    results = simulator.launch(make_product(run, chip), ARGUMENTS, (2,), seed=3)
    np.testing.assert_array_equal(results[2], EXPECTED)


@pytest.mark.parametrize(
    ("chip", "old", "new"),
    [
        ("ascend950", "init_out_buffer = true", ""),
        (CHIP, "cmpi eq, %k, %c0", "cmpi slt, %k, %c0"),
    ],
)
def test_undefined_lanes_spoil_the_result(run, simulator, chip, old, new):
    results = simulator.launch(make_product(run, chip, old, new), ARGUMENTS, (2,))
    assert (results[2] != EXPECTED).all()


def test_rows_past_a_load_are_zero_only_on_ascend950(run, simulator):
    arguments = [*ARGUMENTS[:2], np.ones((64, N), np.float32), M, K]
    body = PRODUCT.replace("[%rows, 32]", "[%c32, 32]")
    for chip, rest in [(CHIP, -1), ("ascend950", 0)]:
        kernel = make_kernel(run, chip, write_module(chip, PARAMETERS, body))
        assert (simulator.launch(kernel, arguments, (2,))[2][M:] == rest).all()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("%M, %row", "%K, %row", "block 1, line 24: 'hivm.hir.load' has a 'src' that "
         "is out of bounds: it spans bytes 2560 to 5103 of an allocation of 3200"),
        ("%rest, %c64", "%rest, %K", "it takes 32x80 at [0, 0] from 32x64"),
        ("%place = arith.muli %row", "%place = arith.muli %tile",
         "races: it writes byte 128 of an allocation, which block 0 wrote"),
        ("32x64xi8", "4096x64xi8", "overflows L1: the live tiles take 1048576 bytes"),
        ("%c0 to %K step %c64", "%c0 to %K step %row", "has the step 0"),
        ("arith.muli %row, %K", "arith.divsi %K, %row", "divides by zero"),
        ("{b_transpose}", "", "multiplies 32x64 by 32x64"),
        ("{b_transpose}", "{b_transpose, enable_HF32}", "the attribute 'enable_HF32'"),
        ("get_block_idx", "get_sys_cnt", "'hivm.hir.get_sys_cnt' has no model"),
    ],
)  # fmt: skip
def test_planted_fault(run, simulator, old, new, message):
    assert message in simulator.fault(
        make_product(run, CHIP, old, new), ARGUMENTS, (2,)
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("hacc.entry", "hacc.entry, hivm.func_core_type = #hivm.func_core_type<AIV>",
         "'hivm.hir.mmadL1' cannot run on a vector core"),
        ("hacc.entry", "hacc.entry, hivm.func_core_type = #hivm.func_core_type<AIC>",
         "'hivm.hir.vcast' cannot run on a cube core"),
        (r"(memref<32x64xi8|strided<\[64, 1\]>)>", r"\1, #hivm.address_space<ub>>",
         "needs 'a' in L1, but it is in UB"),
        ("<PadValue>", "<PadFirstElem>", "has no model for pad_mode"),
        ("xf32", "xf8E4M3FN", "uses f8E4M3FN, which ascend910b lacks"),
        ("i32: 1, 1, 1, 1, 0, 0", "i32: 1, 0, 1, 1, 0, 1", "operands for 'dst'"),
        (r"\}\)", "", "cannot read the module: line"),
    ],
)  # fmt: skip
def test_text_that_the_vendor_need_not_accept(simulator, product, old, new, message):
    assert message in simulator.fault(product.mutate(old, new), ARGUMENTS, (2,))


def test_the_kernel_after_the_vendor_has_split_it(run, simulator):
    parameters = [
        "%base: i64 {hacc.arg_type = #hacc.arg_type<ffts_base_address>}",
        "%lock: memref<?xi8> {hacc.arg_type = #hacc.arg_type<sync_block_lock>}",
        "%space: memref<?xi8> {hacc.arg_type = #hacc.arg_type<workspace>}",
        PARAMETERS,
        *(f"%grid{i}: i32" for i in range(6)),
    ]
    attributes = f'{ENTRY}, mix_mode = "mix"'
    text = write_module(CHIP, ", ".join(parameters), PRODUCT, attributes)
    kernel = lower_kernel(run, CHIP, text)
    for seed in range(2):
        results = simulator.launch(kernel, ARGUMENTS, (2,), seed)
        np.testing.assert_array_equal(results[2], EXPECTED)
    hasty = kernel.mutate(".*sync_block_wait.*", "")
    assert (simulator.launch(hasty, ARGUMENTS, (2,), seed=1)[2] != EXPECTED).any()
    silent = kernel.mutate(".*sync_block_set.*", "")
    assert "waits for flag 0 forever" in simulator.fault(silent, ARGUMENTS, (2,))


def test_bad_launch(simulator, product):
    assert "in one dimension" in simulator.fault(product, ARGUMENTS, (2, 2))
    assert "more parameters than arguments" in simulator.fault(product, ARGUMENTS[:4])


def write_sum(rows):
    """Two tiles are live at once, and then the sum takes the place of one."""
    memref, tensor = f"memref<{rows}x256xf32>", f"tensor<{rows}x256xf32>"
    loads = "".join(
        f"""
        %{name}l = memref.alloc() : {memref}
        hivm.hir.load ins(%{name}g : {memref}) outs(%{name}l : {memref})
        %{name} = bufferization.to_tensor %{name}l restrict writable : {memref}"""
        for name in "xy"
    )
    body = f"""{loads}
        %e = tensor.empty() : {tensor}
        %z = hivm.hir.vadd ins(%x, %y : {tensor}, {tensor}) outs(%e : {tensor})
            -> {tensor}
        hivm.hir.store ins(%z : {tensor}) outs(%xg : {memref})"""
    return write_module(CHIP, f"%xg: {memref}, %yg: {memref}", body, ENTRY)


def test_ub_is_full_when_the_vendors_planner_says_so(run, simulator):
    ones = [np.ones((97, 256), np.float32)] * 2
    for make in (make_kernel, lower_kernel):
        total, _ = simulator.launch(make(run, CHIP, write_sum(96)), ones)
        assert (total[:96] == 2).all()
    message = simulator.fault(make_kernel(run, CHIP, write_sum(97)), ones)
    assert "overflows UB: the live tiles take 198656 bytes" in message
    with pytest.raises(
        pytest.fail.Exception, match="ub overflow, requires 1589248 bits"
    ):
        lower_kernel(run, CHIP, write_sum(97))


def test_reading_what_another_block_writes(run, simulator):
    kernel = make_kernel(run, CHIP, write_sum(1))
    message = simulator.fault(kernel, [np.ones(256, np.float32)] * 2, (2,))
    assert "block 1" in message
    assert "races: it reads byte 0 of an allocation, which block 0 wrote" in message
