# Merge into your Nav2 parameters, and keep your own entries in `observation_sources`.
collision_monitor:
  ros__parameters:
    observation_sources: ["people"]
    people:
      type: "pointcloud"
      topic: "/symtrack/people_cloud"
      # The default ends at 0.5 m, below an outstretched arm.
      min_height: -0.5
      max_height: 2.5
      # No cloud is published while symtrack is blind. From Jazzy on, the monitor then stops the robot.
      source_timeout: 0.5
      enabled: true
