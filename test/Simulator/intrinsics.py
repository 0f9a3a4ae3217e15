"""Triton's mbarriers and tensor copies are inline PTX. This makes them intrinsics."""

import re

SPIN = """
  define void @spin(ptr addrspace(3) %barrier, i32 %parity) {
    br label %ask
  ask:
    %over = call i1 @llvm.nvvm.mbarrier.try.wait.parity.scope.cta.space.cta(
      ptr addrspace(3) %barrier, i32 %parity)
    br i1 %over, label %done, label %ask
  done:
    ret void
  }"""


def translate(text, operands, in_cluster):
    """The IR for one statement, without its guard."""
    if rank := re.search(r"tensor\.(\dd)", text):
        call = f"call void @llvm.nvvm.cp.async.bulk.tensor.{{}}.tile.{rank[1]}({{}})"
        if "bulk_group" in text:
            *target, tile = operands
            return call.format("s2g", ", ".join([tile, *target, "i64 0, i1 0"]))
        tile, *source, barrier = operands
        rest = ", ".join([barrier, *source])
        if not in_cluster:
            return call.format("g2s.cta", f"{tile}, {rest}, i64 0, i1 0")
        return f"%tile = addrspacecast {tile} to ptr addrspace(7)\n" + call.format(
            "g2s", f"ptr addrspace(7) %tile, {rest}, i16 0, i64 0, i1 0, i1 0, i32 0"
        )
    if "inval" in text:
        return f"call void @llvm.nvvm.mbarrier.inval.shared({operands[0]})"
    count = re.search(r"(\d*);", text)[1] or 1
    operands = f"{operands[0]}, i32 {count}"
    if "init" in text:
        return f"call void @llvm.nvvm.mbarrier.init.shared({operands})"
    name = "arrive.expect.tx" if "expect" in text else "arrive"
    return f"call i64 @llvm.nvvm.mbarrier.{name}.scope.cta.space.cta({operands})"


def spell_as_intrinsics(case, in_cluster=False):
    functions = [SPIN]

    def respell(match):
        text, operands = match.groups()
        if "try_wait" in text:
            return f"call void @spin({operands})"
        flat = re.sub(r"getelementptr [^)]*\)[^)]*\)", "", operands)
        types = re.findall(r"(?:^|, )(ptr addrspace\(3\)|\w+)", flat)
        guard, *rest = (f"{type} %p{index}" for index, type in enumerate(types))
        # A function holds the branch, so that the kernel's phis stay valid.
        name = f"@statement{len(functions)}"
        functions.append(f"""
          define void {name}({", ".join([guard, *rest])}) {{
            br {guard}, label %taken, label %done
          taken:
            {translate(text, rest, in_cluster)}
            br label %done
          done:
            ret void
          }}""")
        return f"call void {name}({operands})"

    case = case.mutate(
        r'call void asm sideeffect "([^"]*(?:mbarrier|bulk)[^"]*)", '
        r'"[^"]*"\((.*)\) #.*',
        respell,
    )
    return case.mutate(r"\Z", lambda _: "".join(functions))
