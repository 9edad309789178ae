#include "pjrt/profiler.h"

#include <map>
#include <protozero/pbf_writer.hpp>

#include "pjrt/plugin.h"

namespace ingot::pjrt {
namespace {

constexpr size_t kMaxEvents = 2'000'000;

class Trace {
 public:
  void Add(const std::string& program, const std::vector<runtime::KernelReport>& kernels,
           const std::vector<runtime::Span>& spans, int device) {
    std::vector<int64> ids(kernels.size(), 0);
    for (const runtime::Span& span : spans) {
      if (++events_ > kMaxEvents) return;
      const runtime::KernelReport& kernel = kernels[span.kernel];
      int64& id = ids[span.kernel];
      if (id == 0) {
        const Description description = {kernel.name, program, kernel.operations, kernel.location};
        id = descriptions_.try_emplace(description, descriptions_.size() + 1).first->second;
      }
      lines_[{device, span.worker}].push_back({id, span.worker, span.start, span.end});
    }
  }

  // As the message XSpace of TensorFlow's xplane.proto, with one plane.
  std::string Serialize() const {
    std::string bytes;
    protozero::pbf_writer space(bytes);
    if (lines_.empty()) return bytes;
    protozero::pbf_writer plane(space, /*planes*/ 1);
    plane.add_string(/*name*/ 2, "/device:CUSTOM:Ingot");
    int64 number = 0;
    for (const auto& [place, spans] : lines_) {
      protozero::pbf_writer line(plane, /*lines*/ 3);
      line.add_int64(/*id*/ 1, ++number);
      const std::string worker =
          place.second == runtime::Span::kWholeCall ? "kernels" : fmt::format("thread {}", place.second);
      line.add_string(/*name*/ 2, fmt::format("ingot:{} {}", place.first, worker));
      line.add_int64(/*timestamp_ns*/ 3, Nanoseconds(wall_start_.time_since_epoch()));
      for (const runtime::Span& span : spans) {
        protozero::pbf_writer event(line, /*events*/ 4);
        event.add_int64(/*metadata_id*/ 1, span.kernel);
        event.add_int64(/*offset_ps*/ 2, 1000 * Nanoseconds(span.start - start_));
        event.add_int64(/*duration_ps*/ 3, 1000 * Nanoseconds(span.end - span.start));
      }
    }
    for (const auto& [description, id] : descriptions_) {
      AddEntry(plane, /*event_metadata*/ 4, id, description[0], std::span(description).subspan(1));
    }
    for (size_t i = 0; i < kFields.size(); ++i)
      AddEntry(plane, /*stat_metadata*/ 5, static_cast<int64>(i) + 1, kFields[i], {});
    plane.commit();
    return bytes;
  }

 private:
  static constexpr std::array kFields = {"program", "operations", "source"};
  using Description = std::array<std::string, 1 + kFields.size()>;  // the name, and then the fields

  static int64 Nanoseconds(auto time) { return std::chrono::duration_cast<std::chrono::nanoseconds>(time).count(); }

  static void AddEntry(protozero::pbf_writer& plane, uint32 map, int64 id, const std::string& name,
                       std::span<const std::string> fields) {
    protozero::pbf_writer entry(plane, map);
    entry.add_int64(/*key*/ 1, id);
    protozero::pbf_writer value(entry, /*value*/ 2);
    value.add_int64(/*id*/ 1, id);
    value.add_string(/*name*/ 2, name);
    for (size_t i = 0; i < fields.size(); ++i) {
      protozero::pbf_writer stat(value, /*stats*/ 5);
      stat.add_uint64(/*metadata_id*/ 1, i + 1);
      stat.add_string(/*str_value*/ 5, fields[i]);
    }
  }

  runtime::Clock::time_point start_ = runtime::Clock::now();
  std::chrono::system_clock::time_point wall_start_ = std::chrono::system_clock::now();
  std::map<Description, int64> descriptions_;
  std::map<std::pair<int, int64>, std::vector<runtime::Span>> lines_;  // by device and worker
  size_t events_ = 0;
};

struct Session {
  Trace trace;
  std::string serialized;
};

// JAX runs one session at a time.
std::mutex session_mutex;
std::atomic<Session*> running_session = nullptr;

// XLA's profiler_c_api.h. No call gives an error, so none is ever asked about.
// clang-format off
struct CreateSession { size_t struct_size; Text options; Session* session; };
struct OfSession { size_t struct_size; Session* session; };
struct CollectSession : OfSession { Text data; };
// clang-format on

void* NewSession(CreateSession* call) {
  call->session = new Session;
  return nullptr;
}

void* StopSession(OfSession* call) {
  const std::lock_guard lock(session_mutex);
  if (running_session == call->session) running_session = nullptr;
  return nullptr;
}

struct ProfilerCalls {
  Head head = {sizeof(ProfilerCalls), nullptr};
  std::array<void*, 3> about_errors = {};
  void* (*create)(CreateSession*) = NewSession;
  void* (*destroy)(OfSession*) = [](OfSession* call) -> void* {
    StopSession(call);
    delete call->session;
    return nullptr;
  };
  void* (*start)(OfSession*) = [](OfSession* call) -> void* {
    running_session = call->session;
    return nullptr;
  };
  void* (*stop)(OfSession*) = StopSession;
  void* (*collect)(CollectSession*) = [](CollectSession* call) -> void* {
    const std::lock_guard lock(session_mutex);
    call->session->serialized = call->session->trace.Serialize();
    call->data = TextOf(call->session->serialized);
    return nullptr;
  };
};

}  // namespace

bool IsTracing() { return running_session.load(std::memory_order_relaxed) != nullptr; }

void AddToTrace(const driver::CompiledGraph& program, int device) {
  runtime::Profile& profile = program.program().profile();
  const std::vector<runtime::Span> spans = profile.TakeSpans();
  const std::lock_guard lock(session_mutex);
  if (Session* session = running_session) session->trace.Add(program.graph().name(), profile.kernels(), spans, device);
}

const Extension* ProfilerExtension(const Extension* next) {
  static const ProfilerCalls calls;
  static const struct {
    Extension head;
    const ProfilerCalls* calls;
    int64 context_id;
  } extension = {{sizeof extension, Extension::Type::kProfiler, next}, &calls, 0};
  return &extension.head;
}

}  // namespace ingot::pjrt
