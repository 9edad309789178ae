// A layer for the OpenCL loader, which makes a device claim other abilities than it has. DISGUISE_F32 and DISGUISE_F64
// give the CL_FP_* flags of each type, DISGUISE_MEMORY the bytes of its memory, and
// DISGUISE_ALLOCATION those of its largest allocation.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include <cstdlib>
#include <mutex>

namespace {

const cl_icd_dispatch* driver = nullptr;

cl_int GetDeviceInfo(cl_device_id device, cl_device_info what, size_t size, void* value, size_t* written) {
  const cl_int status = driver->clGetDeviceInfo(device, what, size, value, written);
  const char* claim = what == CL_DEVICE_SINGLE_FP_CONFIG     ? std::getenv("DISGUISE_F32")
                      : what == CL_DEVICE_DOUBLE_FP_CONFIG   ? std::getenv("DISGUISE_F64")
                      : what == CL_DEVICE_GLOBAL_MEM_SIZE    ? std::getenv("DISGUISE_MEMORY")
                      : what == CL_DEVICE_MAX_MEM_ALLOC_SIZE ? std::getenv("DISGUISE_ALLOCATION")
                                                             : nullptr;
  if (claim != nullptr && status == CL_SUCCESS && value != nullptr)
    *static_cast<cl_ulong*>(value) = std::strtoull(claim, nullptr, 0);
  return status;
}

// OpenCL allows calls from several threads, but Oclgrind crashes if a buffer is released during another call.
std::mutex one_at_a_time;

template <auto kCall>
constexpr auto kInTurn = [](auto... arguments) {
  const std::lock_guard lock(one_at_a_time);
  return (driver->*kCall)(arguments...);
};

}  // namespace

cl_int clGetLayerInfo(cl_layer_info param_name, size_t /*param_value_size*/, void* param_value,
                      size_t* param_value_size_ret) {
  if (param_name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  if (param_value != nullptr) *static_cast<cl_layer_api_version*>(param_value) = CL_LAYER_API_VERSION_100;
  if (param_value_size_ret != nullptr) *param_value_size_ret = sizeof(cl_layer_api_version);
  return CL_SUCCESS;
}

// The loader passes the calls that are left null straight to the driver.
cl_int clInitLayer(cl_uint /*num_entries*/, const cl_icd_dispatch* target_dispatch, cl_uint* num_entries_ret,
                   const cl_icd_dispatch** layer_dispatch_ret) {
  static cl_icd_dispatch own = {};
  own.clGetDeviceInfo = GetDeviceInfo;
  own.clCreateBuffer = kInTurn<&cl_icd_dispatch::clCreateBuffer>;
  own.clReleaseMemObject = kInTurn<&cl_icd_dispatch::clReleaseMemObject>;
  own.clSetKernelArg = kInTurn<&cl_icd_dispatch::clSetKernelArg>;
  own.clEnqueueNDRangeKernel = kInTurn<&cl_icd_dispatch::clEnqueueNDRangeKernel>;
  own.clEnqueueReadBuffer = kInTurn<&cl_icd_dispatch::clEnqueueReadBuffer>;
  own.clEnqueueWriteBuffer = kInTurn<&cl_icd_dispatch::clEnqueueWriteBuffer>;
  own.clEnqueueCopyBuffer = kInTurn<&cl_icd_dispatch::clEnqueueCopyBuffer>;
  own.clFinish = kInTurn<&cl_icd_dispatch::clFinish>;
  driver = target_dispatch;
  *layer_dispatch_ret = &own;
  *num_entries_ret = sizeof(own) / sizeof(void*);
  return CL_SUCCESS;
}
