#include <cstring>

#include "interpreter/arrays.h"
#include "pjrt/plugin.h"

namespace ingot::pjrt {
namespace {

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

void FromHost(Client_BufferFromHostBuffer& call) {
  if (call.type < 0 || call.type >= std::ssize(kElementTypes) || kElementTypes[call.type] == TUPLE) {
    Unsupported("PJRT's element type {} is not supported", call.type);
  }
  Shape shape = ArrayShape(kElementTypes[call.type], {call.dims.data, call.dims.size});
  ValidateShape(shape);
  ExpectRowMajor(call.device_layout, shape);
  const auto [strides, count] = call.byte_strides;
  if (count != 0 && count != call.dims.size) Fail("{} strides were given for {}", count, ToString(shape));
  auto memory = std::make_shared<const runtime::Buffer>(ByteSize(shape), "an array");
  if (memory->size() > 0)
    CopyStrided(static_cast<const std::byte*>(call.data), {strides, strides + count}, shape, memory->data());
  call.buffer = new Buffer(std::move(shape), std::move(memory));
  call.done_with_host_buffer = ReadyEvent();
}

// Without a destination, this asks for the size.
void ToHost(Buffer_ToHostBuffer& call) {
  const Buffer::Memory memory = call.src->memory();
  const auto size = static_cast<size_t>(memory->size());
  ExpectRowMajor(call.host_layout, call.src->shape());
  call.event = ReadyEvent();
  if (call.dst == nullptr) {
    call.dst_size = size;
    return;
  }
  if (call.dst_size < size) Fail("{} bytes cannot hold {}", call.dst_size, ToString(call.src->shape()));
  std::memcpy(call.dst, memory->data(), size);
}

// JAX takes a copy for an array that shares nothing with the original.
Buffer* CopyOf(const Buffer& buffer) {
  const Buffer::Memory source = buffer.memory();
  auto copy = std::make_shared<const runtime::Buffer>(source->size(), "an array");
  std::copy_n(source->data(), source->size(), copy->data());
  return new Buffer(buffer.shape(), std::move(copy));
}

List<int64> DimensionsOf(const Buffer& buffer) {
  return {buffer.shape().dimensions().data(), buffer.shape().dimensions().size()};
}

}  // namespace

Buffer::Memory Buffer::memory() const {
  const std::lock_guard lock(mutex_);
  if (!memory_) Fail("an array of {} was used after it was deleted", ToString(shape_));
  return memory_;
}

bool Buffer::deleted() const {
  const std::lock_guard lock(mutex_);
  return !memory_;
}

void Buffer::Delete() {
  const std::lock_guard lock(mutex_);
  memory_.reset();
}

void Buffer::AddViews(int count) {
  const std::lock_guard lock(mutex_);
  views_ += count;
  if (views_ <= 0 || memory_) viewed_ = views_ > 0 ? memory_ : nullptr;
}

void DefineBufferCalls(Slots& slots) {
  Define<Client_BufferFromHostBuffer>(slots, [](auto& call) { FromHost(call); });
  Define<Buffer_ToHostBuffer>(slots, [](auto& call) { ToHost(call); });
  Define<Buffer_CopyToMemory>(slots, [](auto& call) { call.dst_buffer = CopyOf(*call.buffer); });
  Define<Buffer_Destroy>(slots, [](auto& call) { delete call.buffer; });
  Define<Buffer_Delete>(slots, [](auto& call) { call.buffer->Delete(); });
  Define<Buffer_IsDeleted>(slots, [](auto& call) { call.is_deleted = call.buffer->deleted(); });
  Define<Buffer_ElementType>(slots, [](auto& call) {
    call.type =
        static_cast<int>(std::ranges::find(kElementTypes, call.buffer->shape().element_type()) - kElementTypes.begin());
  });
  Define<Buffer_Dimensions>(slots, [](auto& call) { call.dims = DimensionsOf(*call.buffer); });
  Define<Buffer_UnpaddedDimensions>(slots, [](auto& call) { call.unpadded_dims = DimensionsOf(*call.buffer); });
  Define<Buffer_DynamicDimensionIndices>(slots, [](auto& call) { call.dynamic_dim_indices = {}; });
  Define<Buffer_OnDeviceSizeInBytes>(slots,
                                     [](auto& call) { call.on_device_size_in_bytes = ByteSize(call.buffer->shape()); });
  Define<Buffer_IsOnCpu>(slots, [](auto& call) { call.is_on_cpu = true; });
  Define<Buffer_Device>(slots, [](auto& call) { call.device = Devices().data[0]; });
  Define<Buffer_Memory>(slots, [](auto& call) { call.memory = Devices().data[0]; });
  Define<Buffer_ReadyEvent>(slots, [](auto& call) { call.event = ReadyEvent(); });
  Define<Buffer_UnsafePointer>(slots, [](auto& call) { call.buffer_pointer = call.buffer->memory()->data(); });
  Define<Buffer_OpaqueDeviceMemoryDataPointer>(
      slots, [](auto& call) { call.device_memory_ptr = call.buffer->memory()->data(); });
  Define<Buffer_IncreaseExternalReferenceCount>(slots, [](auto& call) { call.buffer->AddViews(1); });
  Define<Buffer_DecreaseExternalReferenceCount>(slots, [](auto& call) { call.buffer->AddViews(-1); });
}

}  // namespace ingot::pjrt
