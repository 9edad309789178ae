// Array files: NumPy's .npy and .npz, and .safetensors.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/files.h"
#include "ir/shapes.h"

namespace ingot::formats {

struct StoredArray {
  std::string name;  // within an archive
  Literal literal;   // in the default layout
  // NumPy saves the types that it lacks (bfloat16, 8-bit floats, int4) as plain bytes. Those are read as U8 or U16.
  bool untyped = false;
};

// Recognizes the format by the content. The arrays of a .npz come in their stored order, and those of a .safetensors,
// which has no order, by name. Either way, names that differ only in a final number come in the order of the numbers.
std::vector<StoredArray> ReadArrayFile(const std::string& path);
// The same for bytes in memory. If they are a file's, it is told of the parts that have been read.
std::vector<StoredArray> ReadArrayFile(std::string_view bytes, const std::string& file_name,
                                       const MappedFile* file = nullptr);

// A .npy file is this, and then the bytes of an array in the default layout.
std::string NpyHeader(const Shape& shape);

// The arrays have the default layout.
void WriteSafetensors(const std::string& path, const std::vector<StoredArray>& arrays);

// Whether NumPy has a type of its own for this one.
bool HasNumpyType(PrimitiveType type);

// Copies elements out of a file. Any byte that is not zero is true, and bits above a narrow type's are cleared.
Literal ArrayFromBytes(const Shape& shape, std::string_view bytes, const MappedFile* file = nullptr);
// Goes through the bytes, without a large part of a file ever being in memory.
void InPieces(std::string_view bytes, const MappedFile* file, const std::function<void(std::string_view)>& visit);

// The single formats, which leave the file's name out of their errors.
StoredArray ReadNpy(std::string_view bytes, const MappedFile* file);
std::vector<StoredArray> ReadNpz(std::string_view bytes, const MappedFile* file);
std::vector<StoredArray> ReadSafetensors(std::string_view bytes, const MappedFile* file);

// A little-endian unsigned integer of `width` bytes. Throws if the file ends before it does.
uint64 ReadUnsigned(std::string_view bytes, uint64 offset, int width);
std::string_view ReadRange(std::string_view bytes, uint64 offset, uint64 size);

}  // namespace ingot::formats
