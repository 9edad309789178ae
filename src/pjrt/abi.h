// The part of PJRT's C interface, version 0.67, that the plugin uses. A call's struct declares its fields up to the
// last one used, and carries its slot in the table. tests/python/test_abi.py compares all this with the real header.
#pragma once

#include <array>
#include <cstddef>

#include "ingot/types.h"

namespace ingot::pjrt {

// The objects that the caller sees only as pointers. A Device also stands for its description, and an
// Executable is always loaded.
class Client;
class Device;
struct MemorySpace;
struct Event;
struct Failure;
struct DeviceArray;
struct Executable;

enum class ErrorCode : int {
  kCancelled = 1,
  kInvalidArgument = 3,
  kNotFound = 5,
  kResourceExhausted = 8,
  kUnimplemented = 12,
  kInternal = 13
};

// By PJRT's number for the type. TUPLE marks those that are not Ingot's.
inline constexpr std::array kElementTypes = {
    TUPLE,  PRED,   S8,        S16,      S32,      S64,           U8,         U16,        U32, U64, F16,   F32, F64,
    BF16,   C64,    C128,      F8E5M2,   F8E4M3FN, F8E4M3B11FNUZ, F8E5M2FNUZ, F8E4M3FNUZ, S4,  U4,  TUPLE, S2,  U2,
    F8E4M3, F8E3M4, F8E8M0FNU, F4E2M1FN, TUPLE,    TUPLE,         F6E2M3FN,   F6E3M2FN};

// A pointer field and the count field after it.
template <class T>
struct List {
  const T* data;
  size_t size;
};
using Text = List<char>;

struct Head {
  size_t struct_size;
  void* extension_start;
};

// The start of each table of optional calls.
struct Extension {
  enum class Type : int { kProfiler = 1, kLayouts = 4 };
  size_t struct_size;
  Type type;
  const Extension* next;
};

template <int kIndex>
struct Call : Head {
  static constexpr int kSlot = kIndex;
};

enum class ValueType : int { kString, kInt64, kInt64List, kFloat };

// NOLINTBEGIN(readability-identifier-naming): the names are PJRT's
// clang-format off
union NamedValueData { const char* string_value; int64 int64_value; const int64* int64_array_value; float float_value; };
struct NamedValue : Head { Text name; ValueType type; NamedValueData data; size_t value_size; };
using CallbackError = Failure* (*)(ErrorCode, const char*, size_t);
struct KeyValueGetCallback_Args : Head {
  Text key; int timeout_in_ms; CallbackError* callback_error; void* user_arg; char* value; size_t value_size;
  void (*value_deleter_callback)(char*);
};
struct KeyValuePutCallback_Args : Head { Text key; Text value; CallbackError* callback_error; void* user_arg; };
struct ExecuteOptions : Head {
  void* send_callbacks; void* recv_callbacks; size_t num_send_ops; size_t num_recv_ops; int launch_id;
  List<int64> non_donatable_input_indices;
};
struct Program : Head { Text code; Text format; };
struct Buffer_MemoryLayout_Tiled : Head {
  List<int64> minor_to_major; const int64* tile_dims; List<size_t> tile_dim_sizes;
};
struct Buffer_MemoryLayout : Head { Buffer_MemoryLayout_Tiled tiled; int type; };

struct Error_Destroy : Call<0> { Failure* error; };
struct Error_Message : Call<1> { const Failure* error; Text message; };
struct Error_GetCode : Call<2> { const Failure* error; ErrorCode code; };
struct Plugin_Initialize : Call<3> {};
struct Plugin_Attributes : Call<4> { List<NamedValue> attributes; };
struct Event_Destroy : Call<5> { Event* event; };
struct Event_IsReady : Call<6> { Event* event; bool is_ready; };
struct Event_Error : Call<7> { Event* event; };
struct Event_Await : Call<8> { Event* event; };
struct Event_OnReady : Call<9> { Event* event; void (*callback)(Failure*, void*); void* user_arg; };
struct Client_Create : Call<10> {
  List<NamedValue> create_options; Failure* (*kv_get_callback)(KeyValueGetCallback_Args*); void* kv_get_user_arg;
  Failure* (*kv_put_callback)(KeyValuePutCallback_Args*); void* kv_put_user_arg; Client* client;
};
struct Client_Destroy : Call<11> { Client* client; };
struct Client_PlatformName : Call<12> { Client* client; Text platform_name; };
struct Client_ProcessIndex : Call<13> { Client* client; int process_index; };
struct Client_PlatformVersion : Call<14> { Client* client; Text platform_version; };
struct Client_Devices : Call<15> { Client* client; List<Device*> devices; };
struct Client_AddressableDevices : Call<16> { Client* client; List<Device*> addressable_devices; };
struct Client_LookupDevice : Call<17> { Client* client; int id; Device* device; };
struct Client_LookupAddressableDevice : Call<18> { Client* client; int local_hardware_id; Device* addressable_device; };
struct Client_AddressableMemories : Call<19> { Client* client; List<MemorySpace*> addressable_memories; };
struct Client_Compile : Call<20> {
  Client* client; const Program* program; Text compile_options; Executable* executable;
};
struct Client_DefaultDeviceAssignment : Call<21> {
  Client* client; int num_replicas; int num_partitions; size_t default_assignment_size; int* default_assignment;
};
struct Client_CreateViewOfDeviceBuffer : Call<93> {
  Client* client; void* device_buffer_ptr; List<int64> dims; int element_type; const Buffer_MemoryLayout* layout;
  Device* device; void (*on_delete_callback)(void*, void*); void* on_delete_callback_arg; std::intptr_t stream;
  DeviceArray* buffer; MemorySpace* memory;
};
struct Client_BufferFromHostBuffer : Call<22> {
  Client* client; const void* data; int type; List<int64> dims; List<int64> byte_strides; int host_buffer_semantics;
  Device* device; MemorySpace* memory; const Buffer_MemoryLayout* device_layout; Event* done_with_host_buffer;
  DeviceArray* buffer;
};
struct DeviceDescription_Id : Call<23> { Device* device_description; int id; };
struct DeviceDescription_ProcessIndex : Call<24> { Device* device_description; int process_index; };
struct DeviceDescription_Attributes : Call<25> {
  Device* device_description; size_t num_attributes; const NamedValue* attributes;
};
struct DeviceDescription_Kind : Call<26> { Device* device_description; Text device_kind; };
struct DeviceDescription_DebugString : Call<27> { Device* device_description; Text debug_string; };
struct DeviceDescription_ToString : Call<28> { Device* device_description; Text to_string; };
struct Device_GetDescription : Call<29> { Device* device; Device* device_description; };
struct Device_IsAddressable : Call<30> { Device* device; bool is_addressable; };
struct Device_LocalHardwareId : Call<31> { Device* device; int local_hardware_id; };
struct Device_AddressableMemories : Call<32> { Device* device; List<MemorySpace*> memories; };
struct Device_DefaultMemory : Call<33> { Device* device; MemorySpace* memory; };
struct Device_MemoryStats : Call<34> {
  Device* device; int64 bytes_in_use; int64 peak_bytes_in_use; bool peak_bytes_in_use_is_set;
};
struct Memory_Id : Call<35> { MemorySpace* memory; int id; };
struct Memory_Kind : Call<36> { MemorySpace* memory; Text kind; };
struct Memory_Kind_Id : Call<97> { MemorySpace* memory; int kind_id; };
struct Memory_DebugString : Call<37> { MemorySpace* memory; Text debug_string; };
struct Memory_ToString : Call<38> { MemorySpace* memory; Text to_string; };
struct Memory_AddressableByDevices : Call<39> { MemorySpace* memory; List<Device*> devices; };
struct Executable_Destroy : Call<40> { Executable* executable; };
struct Executable_Name : Call<41> { Executable* executable; Text executable_name; };
struct Executable_NumReplicas : Call<42> { Executable* executable; size_t num_replicas; };
struct Executable_NumPartitions : Call<43> { Executable* executable; size_t num_partitions; };
struct Executable_NumOutputs : Call<44> { Executable* executable; size_t num_outputs; };
struct Executable_SizeOfGeneratedCodeInBytes : Call<45> { Executable* executable; int64 size_in_bytes; };
struct Executable_OutputElementTypes : Call<90> { Executable* executable; List<int> output_types; };
struct Executable_OutputDimensions : Call<91> {
  Executable* executable; size_t num_outputs; const int64* dims; const size_t* dim_sizes;
};
struct Executable_OutputMemoryKinds : Call<47> {
  Executable* executable; size_t num_outputs; const char* const* memory_kinds; const size_t* memory_kind_sizes;
};
struct Executable_GetCostAnalysis : Call<46> {
  Executable* executable; size_t num_properties; const NamedValue* properties;
};
struct Executable_OptimizedProgram : Call<48> { Executable* executable; Program* program; };
struct Executable_Fingerprint : Call<94> { Executable* executable; Text executable_fingerprint; };
struct Executable_GetCompiledMemoryStats : Call<96> {
  Executable* executable; int64 generated_code_size_in_bytes; int64 argument_size_in_bytes;
  int64 output_size_in_bytes; int64 alias_size_in_bytes; int64 temp_size_in_bytes;
};
struct Executable_Serialize : Call<49> {
  const Executable* executable; Text serialized_bytes; Executable* serialized_executable;
  void (*serialized_executable_deleter)(Executable*);
};
struct Executable_DeserializeAndLoad : Call<56> {
  Client* client; Text serialized_executable; Executable* loaded_executable;
};
struct LoadedExecutable_Destroy : Call<50> { Executable* executable; };
struct LoadedExecutable_GetExecutable : Call<51> { Executable* loaded_executable; Executable* executable; };
struct LoadedExecutable_AddressableDevices : Call<52> { Executable* executable; List<Device*> addressable_devices; };
struct LoadedExecutable_Delete : Call<53> { Executable* executable; };
struct LoadedExecutable_IsDeleted : Call<54> { Executable* executable; bool is_deleted; };
struct LoadedExecutable_Execute : Call<55> {
  Executable* executable; const ExecuteOptions* options; DeviceArray* const* const* argument_lists; size_t num_devices;
  size_t num_args; DeviceArray** const* output_lists; Event** device_complete_events; Device* execute_device;
};
struct Buffer_Destroy : Call<58> { DeviceArray* buffer; };
struct Buffer_ElementType : Call<59> { DeviceArray* buffer; int type; };
struct Buffer_Dimensions : Call<60> { DeviceArray* buffer; List<int64> dims; };
struct Buffer_UnpaddedDimensions : Call<61> { DeviceArray* buffer; List<int64> unpadded_dims; };
struct Buffer_DynamicDimensionIndices : Call<62> { DeviceArray* buffer; List<size_t> dynamic_dim_indices; };
struct Buffer_ToHostBuffer : Call<70> {
  DeviceArray* src; const Buffer_MemoryLayout* host_layout; void* dst; size_t dst_size; Event* event;
};
struct Buffer_CopyRawToHost : Call<100> { DeviceArray* buffer; void* dst; int64 offset; int64 transfer_size; Event* event; };
struct Buffer_OnDeviceSizeInBytes : Call<64> { DeviceArray* buffer; size_t on_device_size_in_bytes; };
struct Buffer_Delete : Call<67> { DeviceArray* buffer; };
struct Buffer_IsDeleted : Call<68> { DeviceArray* buffer; bool is_deleted; };
struct Buffer_CopyToDevice : Call<69> { DeviceArray* buffer; Device* dst_device; DeviceArray* dst_buffer; };
struct Buffer_CopyToMemory : Call<92> { DeviceArray* buffer; MemorySpace* dst_memory; DeviceArray* dst_buffer; };
struct Buffer_IsOnCpu : Call<71> { DeviceArray* buffer; bool is_on_cpu; };
struct Buffer_Device : Call<65> { DeviceArray* buffer; Device* device; };
struct Buffer_Memory : Call<66> { DeviceArray* buffer; MemorySpace* memory; };
struct Buffer_ReadyEvent : Call<72> { DeviceArray* buffer; Event* event; };
struct Buffer_UnsafePointer : Call<73> { DeviceArray* buffer; void* buffer_pointer; };
struct Buffer_IncreaseExternalReferenceCount : Call<74> { DeviceArray* buffer; };
struct Buffer_DecreaseExternalReferenceCount : Call<75> { DeviceArray* buffer; };
struct Buffer_OpaqueDeviceMemoryDataPointer : Call<76> { DeviceArray* buffer; void* device_memory_ptr; };
struct Client_UpdateGlobalProcessInfo : Call<113> {};
// clang-format on
// NOLINTEND(readability-identifier-naming)

}  // namespace ingot::pjrt
