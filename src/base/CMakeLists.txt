ingot_component(base $<IF:$<BOOL:${INGOT_PORTABLE}>,fmt::fmt-header-only,fmt::fmt> Threads::Threads ${CMAKE_DL_LIBS})

include(GNUInstallDirs)
file(RELATIVE_PATH programs_to_libraries /${CMAKE_INSTALL_BINDIR} /${CMAKE_INSTALL_LIBDIR})
set_property(SOURCE installation.cc PROPERTY COMPILE_DEFINITIONS INGOT_PROGRAMS_TO_LIBRARIES="${programs_to_libraries}")
# See background.cc.
target_link_options(ingot_base INTERFACE LINKER:--wrap=__cxa_atexit LINKER:--undefined=__wrap___cxa_atexit)
