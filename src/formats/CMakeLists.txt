find_package(ZLIB REQUIRED)
find_package(nlohmann_json 3 REQUIRED)
find_path(INGOT_PROTOZERO protozero/pbf_reader.hpp REQUIRED)

ingot_component(formats ingot_ops ingot_interpreter)
target_include_directories(ingot_formats SYSTEM PUBLIC ${INGOT_PROTOZERO})
target_link_libraries(ingot_formats PRIVATE ZLIB::ZLIB nlohmann_json::nlohmann_json)
