"""Compares src/pjrt/abi.h with the real pjrt_c_api.h, which PJRT_HEADER names."""

import os
import re
import subprocess
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]


def assertions(header):
    for name, base, body in re.findall(r"struct (?!Call)(\w+) : (Head|Call<\d+>) \{(.*?)\};", header, re.S):
        real = f"PJRT_{name}" if base == "Head" else f"PJRT_{name}_Args"
        if base not in ("Head", "Call<113>"):  # that call came after version 0.67
            yield f"offsetof(PJRT_Api, PJRT_{name}) == 40 + 8 * {name}::kSlot"
        for declaration in body.split(";")[:-1]:
            field = re.search(r"\(\*(\w+)\)|(\w+)\s*$", declaration)
            field = field[1] or field[2]
            if (name, field) == ("NamedValue", "data"):  # the real union has no name
                yield f"offsetof({real}, int64_value) == offsetof({name}, data)"
                continue
            yield f"offsetof({real}, {field}) == offsetof({name}, {field})"
            if not re.match(r"\s*(List<|Text |std::array)", declaration):
                yield f"sizeof({real}::{field}) == sizeof({name}::{field})"
    for name in set(re.findall(r"\w+", re.search(r"kElementTypes = \{(.*?)\}", header, re.S)[1])) - {"TUPLE"}:
        if not name.startswith("F6"):  # these came after version 0.67
            yield f"kElementTypes[PJRT_Buffer_Type_{name}] == ingot::{name}"
    for name in re.findall(r"k(\w+) = ", re.search(r"enum class ErrorCode.*?\}", header, re.S)[0]):
        spelled = re.sub("([A-Z])", r"_\1", name).upper()
        yield f"int(ErrorCode::k{name}) == PJRT_Error_Code{spelled}"
    for name in re.findall(r"k\w+", re.search(r"enum class ValueType.*?\}", header, re.S)[0]):
        yield f"int(ValueType::{name}) == PJRT_NamedValue_{name}"


class Abi(unittest.TestCase):
    @unittest.skipUnless(os.environ.get("PJRT_HEADER"), "PJRT_HEADER is not set")
    def test_declarations_match(self):
        ours = ROOT / "src/pjrt/abi.h"
        checks = [f"static_assert({check});" for check in assertions(ours.read_text())]
        self.assertGreater(len(checks), 300)
        lines = [f'#include "{os.environ["PJRT_HEADER"]}"', f'#include "{ours}"', "using namespace ingot::pjrt;"]
        command = ["c++", "-std=c++20", "-fsyntax-only", "-w", f"-I{ROOT / 'include'}", "-xc++", "-"]
        result = subprocess.run(command, input="\n".join(lines + checks), text=True, capture_output=True)
        self.assertEqual(result.stderr, "")
