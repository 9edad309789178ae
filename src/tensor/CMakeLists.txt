ingot_component(tensor ingot_client ingot_transforms)

target_sources(ingot_shared PRIVATE $<TARGET_OBJECTS:ingot_tensor>)
target_link_libraries(ingot_shared PRIVATE ingot_transforms)
