cmake_minimum_required(VERSION 3.20)
project(symtrack_ros)

option(MESSAGES_ONLY "Install only the messages, for `make setup`, which runs the code from the checkout" OFF)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)

# ROS's wheels export include directories of the machine that built them.
foreach(package builtin_interfaces geometry_msgs service_msgs std_msgs)
  set(target ${package}::${package}__rosidl_generator_py)
  if(TARGET ${target})
    get_target_property(include_directories ${target} INTERFACE_INCLUDE_DIRECTORIES)
    if(include_directories)
      list(FILTER include_directories EXCLUDE REGEX "^/(opt/python|opt/_internal|tmp)/")
      set_target_properties(${target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${include_directories}")
    endif()
  endif()
endforeach()

file(GLOB message_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} msg/*.msg)
rosidl_generate_interfaces(${PROJECT_NAME} ${message_files} DEPENDENCIES builtin_interfaces geometry_msgs std_msgs)
ament_export_dependencies(rosidl_default_runtime)

if(NOT MESSAGES_ONLY)
  install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

  # The programs use the build's interpreter, so they run without an activated virtual environment.
  function(install_program name module main_call)
    set(script ${CMAKE_CURRENT_BINARY_DIR}/programs/${name})
    file(WRITE ${script} "#!${Python3_EXECUTABLE}\nimport sys\nfrom ${module} import main\nsys.exit(${main_call})\n")
    file(CHMOD ${script} PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
      WORLD_READ WORLD_EXECUTE)
    foreach(destination lib/${PROJECT_NAME} ${ARGN})
      install(PROGRAMS ${script} DESTINATION ${destination})
    endforeach()
  endfunction()

  install_program(symtrack symtrack_ros.cli.main "main()" bin)
  foreach(executable proposal_node tracker_node dbn_node symtrack_nodes hand_node hri_node)
    install_program(${executable} symtrack_ros.nodes.main "main('${executable}', sys.argv[1:])")
  endforeach()

  if(BUILD_TESTING)
    find_package(ament_cmake_pytest REQUIRED)
    # Humble's pytest 6 lacks the `pythonpath` option of pyproject.toml.
    ament_add_pytest_test(tests test TIMEOUT 3600 WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
      APPEND_ENV PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/test)
    # The node and launch tests read the clip from the directory that `make setup` downloads it to.
    add_test(NAME sample_clip COMMAND ${Python3_EXECUTABLE} -m symtrack_ros.io.video.sample_clip
      ${CMAKE_CURRENT_SOURCE_DIR}/build/sample)
    # Compile first, so that no test's timeout has to cover it.
    add_test(NAME prepare COMMAND ${Python3_EXECUTABLE} -m symtrack_ros.prepare hands.enabled=true)
    set_tests_properties(sample_clip prepare PROPERTIES FIXTURES_SETUP setup)
    set_tests_properties(tests PROPERTIES FIXTURES_REQUIRED setup)
  endif()
endif()

ament_package()

# rosidl has already created the Python package, so the modules are installed into its directory. They must come last:
# on Lyrical, ament_package() installs rosidl's empty __init__.py, which would replace this package's.
if(NOT MESSAGES_ONLY)
  set(package_directory ${PYTHON_INSTALL_DIR}/${PROJECT_NAME})
  # share/ holds links into the source tree, through which --symlink-install would overwrite the source files.
  # That mode excludes only the files that a pattern matches, not directories.
  install(DIRECTORY ${PROJECT_NAME}/ DESTINATION ${package_directory}
    PATTERN __pycache__ EXCLUDE PATTERN "share/*" EXCLUDE)
  install(DIRECTORY config msg DESTINATION ${package_directory}/share)
endif()
