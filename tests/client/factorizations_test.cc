// The builder's factorizations, by multiplying them back. tests/python has the hard matrices and the large ones.
#include <gmock/gmock.h>

#include <complex>

#include "ingot/ingot.h"

namespace ingot {
namespace {

class Factorizations : public ::testing::TestWithParam<const char*> {
 protected:
  using Handle = ComputationDataHandle;

  Handle Part(const Handle& tuple, int64 number) { return b_.GetTupleElement(tuple, number); }
  Handle Product(const Handle& x, const Handle& y, const Handle& z) { return b_.Dot(b_.Dot(x, y), z); }
  Handle Square() {
    return b_.ConstantR2<double>(
        {{1, -7, 2, 0, 3}, {4, 1, 0, 2, 1}, {-2, 5, 3, 1, 1}, {0, 1, 8, 2, -4}, {3, 3, 1, 0, 6}});
  }

  void ExpectSame(const Handle& x, const Handle& y) {
    b_.Abs(b_.Sub(x, y));
    const auto errors = client_->ExecuteAndTransfer(*b_.Build().ValueOrDie(), {}).ConsumeValueOrDie();
    const std::span<const double> values = errors->data<double>();
    EXPECT_THAT(std::vector(values.begin(), values.end()), ::testing::Each(::testing::Lt(1e-12)));
  }

  const std::unique_ptr<Client> client_ = Client::Create({.backend = GetParam()}).ConsumeValueOrDie();
  ComputationBuilder b_{client_.get(), "test"};
};

TEST_P(Factorizations, Solve) {
  const Handle a = Square();
  ExpectSame(b_.Dot(a, b_.Solve(a, b_.Trans(a))), b_.Trans(a));
  const auto band = [&](ArraySlice<double> values) { return b_.ConstantR1<double>(values); };
  ExpectSame(
      b_.TridiagonalSolve(band({9, 2, 1}), band({0, 1, 3}), band({1, 4, 9}), b_.ConstantR2<double>({{2}, {16}, {11}})),
      b_.ConstantR2<double>({{1}, {2}, {3}}));
}

TEST_P(Factorizations, Lu) {
  b_.Lu(b_.ConstantR2<float>({{1, 2}, {4, 6}}));
  EXPECT_EQ(client_->ExecuteAndTransfer(*b_.Build().ValueOrDie(), {}).ValueOrDie()->ToString(),
            "(f32[2,2] {{4, 6}, {0.25, 0.5}}, s32[2] {1, 0})");
}

TEST_P(Factorizations, Qr) {
  const Handle a = Square();
  const Handle qr = b_.Qr(a);
  ExpectSame(b_.Dot(Part(qr, 0), Part(qr, 1)), a);
}

TEST_P(Factorizations, Svd) {
  const Handle a = Square();
  const Handle svd = b_.Svd(a);
  ExpectSame(b_.Dot(b_.Mul(Part(svd, 0), Part(svd, 1), {1}), Part(svd, 2)), a);
}

TEST_P(Factorizations, Eigh) {
  const Handle a = b_.Add(Square(), b_.Trans(Square()));
  const Handle eigh = b_.Eigh(a);
  ExpectSame(b_.Dot(a, Part(eigh, 1)), b_.Mul(Part(eigh, 1), Part(eigh, 0), {1}));
}

TEST_P(Factorizations, HessenbergAndSchur) {
  for (const bool is_schur : {false, true}) {
    const Handle a = Square();
    const Handle form = is_schur ? b_.Schur(a) : b_.Hessenberg(a);
    ExpectSame(Product(Part(form, 1), Part(form, 0), b_.Trans(Part(form, 1))), a);
  }
}

TEST_P(Factorizations, Eig) {
  const Handle eig = b_.Eig(Square());
  ExpectSame(b_.Dot(b_.ConvertElementType(Square(), C128), Part(eig, 1)), b_.Mul(Part(eig, 1), Part(eig, 0), {1}));
}

TEST_P(Factorizations, AWrongShapeNamesTheCall) {
  b_.Eigh(b_.ConstantR2<float>({{1, 2, 3}, {4, 5, 6}}));
  EXPECT_THAT(b_.Build().status().message(),
              ::testing::ContainsRegex("Eigh.*expected square matrices, found f32.2,3."));
}

INSTANTIATE_TEST_SUITE_P(Backends, Factorizations, ::testing::Values("cpu", "interpreter"));

}  // namespace
}  // namespace ingot
