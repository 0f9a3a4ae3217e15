"""Works out the LDS bank conflicts of a kernel from the addresses in its LLVM IR."""

import operator
import re

import numpy as np

# The lanes of a 16-byte access that LDS serves in one cycle, from lane 0 on; the
# other groups are these XORed with a lane's number. The reads are those that
# Composable Kernel documents for MI300, that HipKittens measured on MI355X, and
# that Triton's AMD back end quotes for gfx12. Other accesses take neighbours.
READ_GROUPS = {
    "gfx90a": [*range(4), *range(20, 24)],  # Taken to be like its successor.
    "gfx942": [*range(4), *range(20, 24)],
    "gfx950": [*range(4), *range(12, 16), *range(20, 28)],
    "gfx1201": [*range(8)],
}
BANKS = {"gfx90a": 32, "gfx942": 32, "gfx950": 64, "gfx1201": 32}

# No address goes negative or wraps, so signs and widths do not matter.
OPERATIONS = {
    "add": operator.add, "sub": operator.sub, "mul": operator.mul,
    "and": operator.and_, "or": operator.or_, "xor": operator.xor,
    "shl": operator.lshift, "lshr": operator.rshift, "ashr": operator.rshift,
    "udiv": operator.floordiv, "sdiv": operator.floordiv,
    "urem": operator.mod, "srem": operator.mod,
    "umin": np.minimum, "smin": np.minimum, "umax": np.maximum, "smax": np.maximum,
    "zext": np.copy, "sext": np.copy, "trunc": np.copy, "freeze": np.copy,
    "addrspacecast": np.copy, "readfirstlane": np.copy, "select": np.where,
    "eq": operator.eq, "ne": operator.ne, "ult": operator.lt, "slt": operator.lt,
    "ugt": operator.gt, "sgt": operator.gt,
}  # fmt: skip
BYTES = {"i32": 4, "float": 4, "i16": 2, "half": 2, "bfloat": 2}
OPERAND = r"(?<=[ (])(?<!addrspace\()(%[\w.]+|-?\d+|@quantir_shared)(?=[,) ]|$)"
LDS = r"ptr addrspace\(3\)"


class Function:
    """Evaluates integers and pointers in each thread, in a loop's first turn."""

    def __init__(self, text, threads, workgroup=0, arguments=1024):
        self.text = re.sub(r", !.*|range\(.*?\) ", "", text)
        self.definitions = dict(re.findall(r"^  (%[\w.]+) = (.*)", self.text, re.M))
        self.ids = {"workitem": np.asarray(threads), "workgroup": np.asarray(workgroup)}
        self.arguments = arguments
        self.known = {"@quantir_shared": 0}

    def get(self, name):
        if name not in self.known:
            if name in self.definitions:
                self.known[name] = self.evaluate(self.definitions[name])
            else:
                self.known[name] = self.arguments if name[0] == "%" else int(name)
        return self.known[name]

    def evaluate(self, text):
        text = re.sub(
            r"getelementptr[a-z ]*\(i8, [^@]*@quantir_shared, i\d+ (\d+)\)", r"\1", text
        )
        if text.startswith("phi"):
            incoming = re.findall(r"\[ (.+?), %([\w.]+) \]", text)
            value, _ = min(incoming, key=lambda pair: self.text.find(f"\n{pair[1]}:"))
            return self.get(value.split()[-1])
        if found := re.search(r"(workitem|workgroup)\.id\.x", text):
            return self.ids[found[1]]
        operands = [self.get(name) for name in re.findall(OPERAND, text)]
        if text.startswith("getelementptr"):
            assert " i8, " in text, text
            return sum(operands)
        name = re.search(r"@llvm\.(?:amdgcn\.)?(\w+)|icmp (?:samesign )?(\w+)|$", text)
        return OPERATIONS[name[1] or name[2] or text.split()[0]](*operands)

    def find_lds_accesses(self):
        """Whether each reads, its bytes in a lane, and the lanes' addresses."""
        pattern = rf"(load|store) (?:<(\d+) x )?(\w+)\b.*?, {LDS} (.*), align"
        found = re.findall(pattern, self.text)
        assert len(found) == len(re.findall(rf" (load|store) .*{LDS}", self.text))
        for kind, count, element, address in found:
            addresses = self.evaluate(f"freeze {address}") + 0 * self.ids["workitem"]
            yield kind == "load", BYTES[element] * int(count or 1), addresses


def count_ways(chip, is_read, size, addresses):
    """The most words that one bank must serve in one cycle; 1 without conflicts."""
    banks = BANKS[chip]
    group = np.array(
        READ_GROUPS[chip] if is_read and size == 16 else range(banks * 4 // size)
    )
    lanes = np.unique(np.sort(np.arange(len(addresses))[:, None] ^ group), axis=0)
    words = addresses[lanes, None] // 4 + np.arange(size // 4)
    return max(np.bincount(np.unique(cycle) % banks).max() for cycle in words)
