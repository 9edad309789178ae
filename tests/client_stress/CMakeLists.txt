# A small program of its own: it replaces operator new, and is quick to build with ThreadSanitizer.
add_executable(ingot_client_stress stress.cc)
target_link_libraries(ingot_client_stress PRIVATE ingot::ingot GTest::gtest_main Threads::Threads)
add_test(NAME client_stress COMMAND ingot_client_stress --gtest_brief=1)
