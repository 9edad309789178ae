"""Control flow, functions, and shapes that follow the inputs."""

import unittest

import ingot
import numpy as np
from models import compare, normal, parse, session


def programs_of(ours):
    return ours._program_for.cache_info().currsize


class ShapesTest(unittest.TestCase):
    def test_shape_computations_ask_nothing(self):
        model = parse("""g (float[b, n, 4] x) => (float[] y) <int64[1] last = {-1}> {
            first = Shape<end = 1>(x)  shape = Concat<axis = 0>(first, last)  y = Reshape(x, shape) }""")
        self.assertEqual(programs_of(compare(model, *({"x": normal(b, 3, 4)} for b in (1, 2, 1)))), 2)

    def test_an_input_that_decides_a_shape_specializes_the_program(self):
        model = parse("g (float[12] x, int64[2] shape) => (float[] y) { y = Reshape(x, shape) }")
        compare(model, *({"x": normal(12), "shape": np.array(shape)} for shape in ([3, 4], [2, -1], [3, 4])))

    def test_a_length_that_is_data_is_carried_to_the_outputs(self):
        model = parse("""g (float[9] x) => (float[] y, int64[] found) <float zero = {0}, int64[1] axis = {1}> {
            is_positive = Greater(x, zero)  found = NonZero(is_positive)  points = Transpose(found)
            chosen = GatherND(x, points)  roots = Sqrt(chosen)  y = Unsqueeze(roots, axis) }""")
        self.assertEqual(programs_of(compare(model, *({"x": x} for x in (normal(9), normal(9), -abs(normal(9)))))), 1)

    def test_padding_reaches_no_reduction(self):
        model = parse("""g (float[9] x) => (float[] y) <float zero = {0}> {
            is_negative = Less(x, zero)  chosen = Compress(x, is_negative)  y = ReduceMax(chosen) }""")
        compare(model, {"x": normal(9)}, {"x": normal(9)})

    def test_stages_see_the_same_random_numbers(self):
        ours = session(
            parse("""g (float[64] x) => (float[] noise, float[] sum) <float zero = {0}> {
            noise = RandomNormalLike(x)  is_positive = Greater(noise, zero)  chosen = Compress(noise, is_positive)
            sum = ReduceSum(chosen) }""")
        )
        (noise, total), (other, _) = (ours.run(None, {"x": normal(64)}) for _ in range(2))
        np.testing.assert_allclose(total, noise[noise > 0].sum(), rtol=1e-5)
        self.assertFalse(np.array_equal(noise, other))

    def test_branches(self):
        text = """g (bool c, float[3] x) => (float[] y) {
            y = If(c) <then_branch = a () => (float[] r) { r = Neg(x) },
                       else_branch = b () => (float[] r) { r = %s }> }"""
        feeds = [{"c": np.array(c), "x": normal(3)} for c in (True, False)]
        self.assertEqual(programs_of(compare(parse(text % "Exp(x)"), *feeds)), 1)
        compare(parse(text % "Concat<axis = 0>(x, x)"), *feeds)

    def test_loops(self):
        text = """g (int64 n, float[1] x, float[1] limit) => (float[] y, float[] sums) <bool yes = {1}> {
            y, sums = Loop(%s, yes, x) <body = b (int64 i, bool c, float[] v) => (bool d, float[] w, float[] s) {
                w = %s  s = ReduceSum(w)  d = Less(s, limit) }> }"""
        feeds = [{"n": np.array(n), "x": np.ones(1, "f"), "limit": np.full(1, x, "f")} for n, x in ((3, 99), (9, 5))]
        for count in "n", '""':
            for step in "Add(v, v)", "Concat<axis = 0>(v, v)":
                with self.subTest(count=count, step=step):
                    compare(parse(text % (count, step)), *feeds)

    def test_sequences(self):
        model = parse("""g (float[3, 2] x) => (float[] y, seq(float[]) rows) <int64 n = {2}, bool yes = {1}> {
            rows = SplitToSequence<keepdims = 0>(x)  none = SequenceEmpty()
            all = Loop(n, yes, none) <body = b (int64 i, bool c, seq(float[]) s) => (bool d, seq(float[]) t) {
                row = SequenceAt(rows, i)  t = SequenceInsert(s, row)  d = Identity(c) }>
            y = ConcatFromSequence<axis = 1, new_axis = 1>(all) }""")
        compare(model, {"x": normal(3, 2)})

    def test_a_body_that_gives_no_tensor_for_one_is_refused(self):
        text = """g (float[1] x) => (float[] y, float[] all) <int64 n = {2}, bool yes = {1}> {
            none = SequenceEmpty()
            y, all = Loop(n, yes, x) <body = b (int64 i, bool c, float[] v) => (bool c, float[] v, float[] v) {}> }"""
        for output in 0, 2:
            for name, found in ("", "missing"), ("none", "a sequence"):
                model = parse(text)
                model.graph.node[1].attribute[0].g.output[output].name = name
                with (
                    self.subTest(output=output),
                    self.assertRaisesRegex(ingot.IngotError, f"{found}, expected a tensor"),
                ):
                    session(model).run(None, {"x": normal(1)})

    def test_an_endless_loop_is_not_written_out(self):
        model = parse("""g (float[1] x) => (seq(float[]) y) <bool yes = {1}> { none = SequenceEmpty()
            y = Loop("", yes, none) <body = b (int64 i, bool c, seq(float[]) v) => (bool c, seq(float[]) v) {}> }""")
        with self.assertRaisesRegex(ingot.IngotError, "over 10000 steps"):
            session(model).run(None, {"x": normal(1)})

    def test_functions_take_their_callers_attributes(self):
        model = parse("""g (float[5] x) => (float[] y) { a = own.Leak<slope = 0.5>(x)  y = own.Leak(a) }
            <domain: "own", opset_import: ["": 21]> Leak <slope: float = 0.1> (x) => (y) {
                y = LeakyRelu<alpha: float = @slope>(x) }""")
        compare(model, {"x": normal(5)})

    def test_a_function_that_calls_itself_is_refused(self):
        model = parse("""g (float[5] x) => (float[] y) { y = own.Again(x) }
            <domain: "own", opset_import: ["own": 1]> Again (x) => (y) { y = own.Again(x) }""")
        with self.assertRaisesRegex(ingot.IngotError, "nested deeper"):
            session(model).run(None, {"x": normal(5)})

    def test_the_phase_of_an_exact_zero_is_a_number(self):
        model = parse("""g (float[1, 4, 1] x) => (float[] y) <int64 zero = {0}, int64 one = {1}> { z = DFT(x)
            re = Gather<axis = 2>(z, zero)  im = Gather<axis = 2>(z, one)  q = Div(im, re)  y = Atan(q) }""")
        np.testing.assert_array_equal(session(model).run(None, {"x": np.ones((1, 4, 1), "f")})[0], 0)
