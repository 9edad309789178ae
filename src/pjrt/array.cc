#include "pjrt/array.h"

#include <cstring>

#include "interpreter/arrays.h"

namespace ingot::pjrt {
namespace {

// A smaller copy is quicker than waking the device's thread.
constexpr int64 kMaxBytesCopiedHere = 1 << 20;

void ExpectRowMajor(const Buffer_MemoryLayout* layout, const Shape& shape) {
  if (layout == nullptr) return;
  const auto [order, rank] = layout->tiled.minor_to_major;
  if (layout->type != 0 || layout->tiled.tile_dim_sizes.size != 0 ||
      Dims(order, order + rank) != shape.layout().minor_to_major) {
    Unsupported("a buffer of {} can only be dense and row-major", ToString(shape));
  }
}

// Strides are in bytes, and may be zero or negative. The dimensions that are already dense are copied as one block.
void CopyStrided(const std::byte* source, Dims strides, const Shape& shape, std::byte* target) {
  Dims dims = shape.dimensions();
  int64 block = ByteWidth(shape.element_type());
  for (; !dims.empty() && (strides.empty() || dims.back() == 1 || strides[dims.size() - 1] == block); dims.pop_back())
    block *= dims.back();
  interpreter::ForEachOffset(dims, strides, RowMajorStrides(dims),
                             [&](int64 from, int64 to) { std::memcpy(target + to * block, source + from, block); });
}

// Lets `fill` write an allocation through the host's memory.
void Fill(const runtime::Allocation& target, const std::function<void(std::byte*)>& fill) {
  if (target.size() == 0) return;
  if (target.memory().is_host()) return fill(target.data());
  const runtime::Allocation staged(target.size(), "an array");
  fill(staged.data());
  target.Write(staged.data());
}

Device& Local(Device& device) {
  if (!device.is_local()) Fail("{} belongs to another process", device.name);
  return device;
}

Shape ShapeOf(int type, List<int64> dims, const Buffer_MemoryLayout* layout) {
  if (type < 0 || type >= std::ssize(kElementTypes) || kElementTypes[type] == TUPLE)
    Unsupported("PJRT's element type {} is not supported", type);
  Shape shape = ArrayShape(kElementTypes[type], {dims.data, dims.size});
  ValidateShape(shape);
  ExpectRowMajor(layout, shape);
  return shape;
}

const MemorySpace& PlaceOf(const auto& call) { return call.memory != nullptr ? *call.memory : call.device->spaces[0]; }

// Another library's array, which is told when it is no longer used.
class Loan : public runtime::Memory {
 public:
  Loan(const Client_CreateViewOfDeviceBuffer& call, int64 bytes) : call_(call), buffer_(bytes, "an array", *this) {}

  const runtime::Allocation& buffer() const { return buffer_; }
  bool is_host() const override { return true; }
  std::byte* Allocate(int64 /*bytes*/, std::string_view /*what*/) const override {
    return static_cast<std::byte*>(call_.device_buffer_ptr);
  }
  void Free(std::byte* allocation, int64 /*bytes*/) const noexcept override {
    if (call_.on_delete_callback != nullptr) call_.on_delete_callback(allocation, call_.on_delete_callback_arg);
  }
  void Write(std::byte* allocation, int64 offset, const void* source, int64 bytes) const override {
    runtime::HostMemory().Write(allocation, offset, source, bytes);
  }
  void Read(const std::byte* allocation, int64 offset, void* destination, int64 bytes) const override {
    runtime::HostMemory().Read(allocation, offset, destination, bytes);
  }

 private:
  Client_CreateViewOfDeviceBuffer call_;
  runtime::Allocation buffer_;
};

void Borrow(Client_CreateViewOfDeviceBuffer& call) {
  Shape shape = ShapeOf(call.element_type, call.dims, call.layout);
  const MemorySpace& place = PlaceOf(call);
  Device& device = Local(place.device);
  if (!device.client.memory().is_host()) Unsupported("{} cannot use another library's memory", device.name);
  const int64 alignment = ByteWidth(shape.element_type());
  if (reinterpret_cast<std::uintptr_t>(call.device_buffer_ptr) % alignment != 0)
    Fail("the buffer is not aligned to {} bytes", alignment);
  const auto loan = std::make_shared<const Loan>(call, ByteSize(shape));
  call.buffer = new DeviceArray{std::move(shape), device, place.kind, nullptr, SharedMemory(loan, &loan->buffer())};
  call.buffer->is_borrowed = true;
}

void FromHost(Client_BufferFromHostBuffer& call) {
  Shape shape = ShapeOf(call.type, call.dims, call.device_layout);
  const Dims strides(call.byte_strides.data, call.byte_strides.data + call.byte_strides.size);
  if (!strides.empty() && strides.size() != call.dims.size)
    Fail("{} strides were given for {}", strides.size(), ToString(shape));
  Device& device = Local(PlaceOf(call).device);
  SharedMemory allocation = device.Allocate(ByteSize(shape), "an array");
  Fill(*allocation,
       [&](std::byte* target) { CopyStrided(static_cast<const std::byte*>(call.data), strides, shape, target); });
  call.buffer = new DeviceArray{std::move(shape), device, PlaceOf(call).kind, nullptr, std::move(allocation)};
  call.done_with_host_buffer = NewEvent(nullptr);
}

// Reads a buffer in its device's order, so that it comes before any later call to which the buffer is donated.
CompletionPtr Read(const DeviceArray& buffer, std::function<void(const runtime::Allocation&)> read) {
  Lock lock = LockDevices();
  CompletionPtr completion = std::make_shared<Completion>();
  Queue::Job job{
      [bytes = buffer.Bytes(lock), written = buffer.written, demand = buffer.demand, read = std::move(read)] {
        AwaitSuccess(written);
        read(*bytes);
      },
      completion};
  Queue& queue = buffer.device.queue;
  const bool is_quick =
      queue.IsIdle() && (!buffer.written || buffer.written->done()) && ByteSize(buffer.shape) <= kMaxBytesCopiedHere;
  if (is_quick) {
    queue.RunHere(lock, std::move(job));
  } else {
    queue.Push(lock, std::move(job));
  }
  return completion;
}

// Without a destination, this asks for the size.
void ToHost(Buffer_ToHostBuffer& call) {
  const auto size = static_cast<size_t>(ByteSize(call.src->shape));
  ExpectRowMajor(call.host_layout, call.src->shape);
  if (call.dst == nullptr) {
    call.dst_size = size;
    call.event = NewEvent(nullptr);
    return;
  }
  if (call.dst_size < size) Fail("{} bytes cannot hold {}", call.dst_size, ToString(call.src->shape));
  call.event =
      NewEvent(Read(*call.src, [target = call.dst](const runtime::Allocation& source) { source.Read(target); }));
}

void PartToHost(Buffer_CopyRawToHost& call) {
  if (call.offset < 0 || call.transfer_size < 0 || call.transfer_size > ByteSize(call.buffer->shape) - call.offset)
    Fail("{} has no {} bytes from {} on", ToString(call.buffer->shape), call.transfer_size, call.offset);
  call.event = NewEvent(Read(*call.buffer, [call](const runtime::Allocation& source) {
    source.memory().Read(source.data(), call.offset, call.dst, call.transfer_size);
  }));
}

DeviceArray* CopyOf(const DeviceArray& buffer, const MemorySpace& place) {
  Device& device = place.device;
  SharedMemory copy = Local(device).Allocate(ByteSize(buffer.shape), "an array");
  CompletionPtr written = Read(buffer, [copy](const runtime::Allocation& source) { Copy(source, *copy); });
  return new DeviceArray{buffer.shape, device, place.kind, std::move(written), std::move(copy)};
}

void Delete(DeviceArray& buffer) {
  SharedMemory freed_after_unlocking;
  const Lock lock = LockDevices();
  freed_after_unlocking.swap(buffer.allocation);
  buffer.demand.reset();
}

void AddViews(DeviceArray& buffer, int count) {
  const Lock lock = LockDevices();
  if (count > 0) buffer.viewed = buffer.Bytes(lock);
  buffer.views += count;
  if (buffer.views == 0) buffer.viewed.reset();
}

List<int64> DimensionsOf(const DeviceArray& buffer) { return ListOf(buffer.shape.dimensions()); }
void* AddressOf(const DeviceArray& buffer) { return buffer.Bytes(LockDevices())->data(); }

}  // namespace

const SharedMemory& DeviceArray::Bytes(const Lock& /*lock*/) const {
  if (!allocation) Fail("Buffer has been deleted or donated: it was {}", ToString(shape));
  return allocation;
}

void Copy(const runtime::Allocation& source, const runtime::Allocation& target) {
  Fill(target, [&](std::byte* bytes) { source.Read(bytes); });
}

void AwaitSuccess(const CompletionPtr& completion) {
  if (!completion) return;
  if (const Status& status = completion->Wait(); !status.ok()) throw Error(status.code(), status.message());
}

void DefineBufferCalls(Slots& slots) {
  Define<Client_BufferFromHostBuffer>(slots, [](auto& call) { FromHost(call); });
  Define<Client_CreateViewOfDeviceBuffer>(slots, [](auto& call) { Borrow(call); });
  Define<Buffer_CopyRawToHost>(slots, [](auto& call) { PartToHost(call); });
  Define<Buffer_ToHostBuffer>(slots, [](auto& call) { ToHost(call); });
  Define<Buffer_CopyToMemory>(slots, [](auto& call) { call.dst_buffer = CopyOf(*call.buffer, *call.dst_memory); });
  Define<Buffer_CopyToDevice>(slots,
                              [](auto& call) { call.dst_buffer = CopyOf(*call.buffer, call.dst_device->spaces[0]); });
  Define<Buffer_Destroy>(slots, [](auto& call) { delete call.buffer; });
  Define<Buffer_Delete>(slots, [](auto& call) { Delete(*call.buffer); });
  Define<Buffer_IsDeleted>(slots, [](auto& call) {
    const Lock lock = LockDevices();
    call.is_deleted = !call.buffer->allocation;
  });
  Define<Buffer_ElementType>(slots, [](auto& call) { call.type = NumberOf(call.buffer->shape.element_type()); });
  Define<Buffer_Dimensions>(slots, [](auto& call) { call.dims = DimensionsOf(*call.buffer); });
  Define<Buffer_UnpaddedDimensions>(slots, [](auto& call) { call.unpadded_dims = DimensionsOf(*call.buffer); });
  Define<Buffer_DynamicDimensionIndices>(slots, [](auto& call) { call.dynamic_dim_indices = {}; });
  Define<Buffer_OnDeviceSizeInBytes>(slots,
                                     [](auto& call) { call.on_device_size_in_bytes = ByteSize(call.buffer->shape); });
  Define<Buffer_IsOnCpu>(slots, [](auto& call) { call.is_on_cpu = call.buffer->device.client.memory().is_host(); });
  Define<Buffer_Device>(slots, [](auto& call) { call.device = &call.buffer->device; });
  Define<Buffer_Memory>(slots,
                        [](auto& call) { call.memory = call.buffer->device.memories[call.buffer->memory_kind]; });
  Define<Buffer_ReadyEvent>(slots, [](auto& call) { call.event = NewEvent(call.buffer->written); });
  Define<Buffer_UnsafePointer>(slots, [](auto& call) { call.buffer_pointer = AddressOf(*call.buffer); });
  Define<Buffer_OpaqueDeviceMemoryDataPointer>(slots,
                                               [](auto& call) { call.device_memory_ptr = AddressOf(*call.buffer); });
  Define<Buffer_IncreaseExternalReferenceCount>(slots, [](auto& call) { AddViews(*call.buffer, 1); });
  Define<Buffer_DecreaseExternalReferenceCount>(slots, [](auto& call) { AddViews(*call.buffer, -1); });
}

}  // namespace ingot::pjrt
