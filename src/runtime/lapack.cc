#include "runtime/lapack.h"

#include <cmath>
#include <complex>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <vector>

#include "base/error.h"
#include "base/fork.h"
#include "base/library.h"

namespace ingot::runtime {
namespace {

// LAPACK counts its workspace, which has up to 5 n^2 elements, in 32 bits.
constexpr int64 kLargestOrder = 20000;

// Only OpenBLAS, since the reference LAPACK is slower than generated code, and others have their own ways to set
// threads.
class OpenBlas {
 public:
  static const OpenBlas* Find() {
    static const std::optional<OpenBlas> found = []() -> std::optional<OpenBlas> {
      const char* given = std::getenv("INGOT_LAPACK");
      const std::string name = given != nullptr && *given != '\0' ? given : "libopenblas.so.0";
      if (name == "off") return std::nullopt;
      // The build for Python's packages gives its names a prefix.
      for (const char* prefix : {"", "scipy_"}) {
        std::optional<OpenBlas> library;
        if (Guard([&] { library = OpenBlas(SharedLibrary::Open({name}, "LAPACK"), prefix); }).ok()) return library;
      }
      return std::nullopt;
    }();
    return found ? &*found : nullptr;
  }

  // Gives the number that it had.
  int SetThreads(int count) const {
    const int before = get_threads_();
    set_threads_(count);
    return before;
  }

  // Fortran takes pointers, and then the length of each of at most two texts.
  template <class... Pointers>
  void Call(const std::string& routine, Pointers... pointers) const {
    library_.Get<void(Pointers..., size_t, size_t)>((prefix_ + routine + "_").c_str())(pointers..., 1, 1);
  }

 private:
  OpenBlas(SharedLibrary library, std::string prefix)
      : library_(std::move(library)),
        prefix_(std::move(prefix)),
        get_threads_(library_.Get<int()>((prefix_ + "openblas_get_num_threads").c_str())),
        set_threads_(library_.Get<void(int)>((prefix_ + "openblas_set_num_threads").c_str())) {}

  SharedLibrary library_;
  std::string prefix_;
  int (*get_threads_)();
  void (*set_threads_)(int);
};

template <class Real, bool IsComplex>
class LapackSolver {
 public:
  LapackSolver(const OpenBlas& library, const LapackRequest& request)
      : library_(library),
        given_(request.matrices),
        n_(static_cast<int32>(request.order)),
        a_(NewMatrix()),
        values_(n_) {
    ForEachElement(given_[0], a_, [](Number& x, const Real* re, const Real* im) {
      if constexpr (IsComplex) {
        x = {*re, *im};
      } else {
        x = *re;
      }
    });
  }

  bool Solve(LapackProblem problem) {
    return problem == LapackProblem::kEigh ? Eigh() : problem == LapackProblem::kSvd ? Svd() : Schur();
  }

 private:
  using Number = std::conditional_t<IsComplex, std::complex<Real>, Real>;
  using Numbers = std::vector<Number>;

  bool Eigh() {
    const char* job = given_[2].re != nullptr ? "V" : "N";
    std::vector<Real> reals(IsComplex ? 1 + 5 * size(1) + 2 * size(n_) : 0);
    std::vector<int32> integers(3 + 5 * size(1));
    const auto real_count = static_cast<int32>(reals.size());
    const auto integer_count = static_cast<int32>(integers.size());
    const auto run = [&](Number* work, const int32* count, int32* info) {
      if constexpr (IsComplex) {
        Call("heevd", job, "L", &n_, a_.data(), &n_, values_.data(), work, count, reals.data(), &real_count,
             integers.data(), &integer_count, info);
      } else {
        Call("syevd", job, "L", &n_, a_.data(), &n_, values_.data(), work, count, integers.data(), &integer_count,
             info);
      }
    };
    if (!WithWorkspace(run)) return false;
    std::ranges::copy(values_, static_cast<Real*>(given_[1].re));
    Write(given_[2], a_, false);
    return true;
  }

  bool Svd() {
    const bool has_vectors = given_[2].re != nullptr || given_[3].re != nullptr;
    Numbers u = has_vectors ? NewMatrix() : Numbers(1);
    Numbers vh = u;
    std::vector<Real> reals(IsComplex ? 7 * size(1) + (has_vectors ? 5 * size(n_) : 0) : 0);
    std::vector<int32> integers(8 * size(1));
    const auto run = [&](Number* work, const int32* count, int32* info) {
      const auto call = [&](auto... rest) {
        Call("gesdd", has_vectors ? "A" : "N", &n_, &n_, a_.data(), &n_, values_.data(), u.data(), &n_, vh.data(), &n_,
             work, count, rest...);
      };
      IsComplex ? call(reals.data(), integers.data(), info) : call(integers.data(), info);
    };
    if (!WithWorkspace(run)) return false;
    std::ranges::copy(values_, static_cast<Real*>(given_[1].re));
    Write(given_[2], u, false);
    Write({given_[3].re, given_[3].im, given_[3].column_stride, given_[3].row_stride}, vh, true);
    return true;
  }

  bool Schur() {
    const bool has_vectors = given_[2].re != nullptr;
    Numbers z = has_vectors ? NewMatrix() : Numbers(1);
    Numbers roots(n_);
    int32 selected = 0;
    void* const unused = nullptr;
    const auto run = [&](Number* work, const int32* count, int32* info) {
      const auto call = [&](auto... rest) {
        Call("gees", has_vectors ? "V" : "N", "N", unused, &n_, a_.data(), &n_, &selected, roots.data(), rest...);
      };
      IsComplex ? call(z.data(), &n_, work, count, values_.data(), unused, info)
                : call(values_.data(), z.data(), &n_, work, count, unused, info);
    };
    if (!WithWorkspace(run)) return false;
    Write(given_[0], a_, false);
    Write(given_[2], z, false);
    return true;
  }

  template <class... Pointers>
  void Call(const char* routine, Pointers... pointers) const {
    const char* letters = IsComplex ? "cz" : "sd";
    library_.Call(letters[sizeof(Real) / 8] + std::string(routine), pointers...);
  }

  // Asks how much it needs. The answer is a float, which may have been rounded down.
  template <class Routine>
  static bool WithWorkspace(const Routine& run) {
    Number needed = 0;
    int32 count = -1;
    int32 info = 0;
    run(&needed, &count, &info);
    count = static_cast<int32>(std::real(needed) * 1.000001) + 1;
    if (info == 0) run(Numbers(count).data(), &count, &info);
    return info == 0;
  }

  size_t size(int64 columns) const { return static_cast<size_t>(n_ * columns); }
  Numbers NewMatrix() const { return Numbers(size(n_)); }

  // LAPACK's matrices are stored by columns, so this goes in strips that stay in cache.
  template <class Visit>
  void ForEachElement(const LapackRequest::Matrix& theirs, Numbers& own, const Visit& visit) const {
    constexpr int64 kStrip = 16;
    for (int64 top = 0; theirs.re != nullptr && top < n_; top += kStrip) {
      for (int64 j = 0; j < n_; ++j) {
        for (int64 i = top; i < std::min<int64>(top + kStrip, n_); ++i) {
          const int64 at = i * theirs.row_stride + j * theirs.column_stride;
          visit(own[j * n_ + i], static_cast<Real*>(theirs.re) + at,
                IsComplex ? static_cast<Real*>(theirs.im) + at : nullptr);
        }
      }
    }
  }

  void Write(const LapackRequest::Matrix& theirs, Numbers& own, bool conjugates) const {
    ForEachElement(theirs, own, [&](Number x, Real* re, Real* im) {
      *re = std::real(x);
      if (im != nullptr) *im = conjugates ? -std::imag(x) : std::imag(x);
    });
  }

  const OpenBlas& library_;
  const std::array<LapackRequest::Matrix, kLapackMatrices>& given_;
  const int32 n_;
  Numbers a_;
  std::vector<Real> values_;
};

template <class Real>
bool SolveIn(const OpenBlas& library, const LapackRequest& request) {
  return request.matrices[0].im != nullptr ? LapackSolver<Real, true>(library, request).Solve(request.problem)
                                           : LapackSolver<Real, false>(library, request).Solve(request.problem);
}

}  // namespace

bool SolveByLapack(const LapackRequest& request) noexcept {
  const OpenBlas* library = request.order <= kLargestOrder ? OpenBlas::Find() : nullptr;
  if (library == nullptr) return false;
  // The library has one count of threads for the process, which the application may rely on too.
  static std::mutex mutex;
  static std::once_flag protected_once;
  std::call_once(protected_once, [] { ProtectFromFork(mutex); });
  const std::lock_guard lock(mutex);
  const int threads = library->SetThreads(static_cast<int>(request.threads));
  bool is_solved = false;
  const Status status = Guard([&] {
    is_solved = request.real_bytes == 4 ? SolveIn<float>(*library, request) : SolveIn<double>(*library, request);
  });
  library->SetThreads(threads);
  return status.ok() && is_solved;
}

}  // namespace ingot::runtime
