# Merge into the obstacle layer that has your lidar, and keep that in `observation_sources`: its rays clear the
# cells that a person has left.
local_costmap:
  local_costmap:
    ros__parameters:
      obstacle_layer:
        plugin: "nav2_costmap_2d::ObstacleLayer"
        observation_sources: people
        people:
          topic: "/symtrack/people_cloud"
          data_type: "PointCloud2"
          marking: true
          clearing: false
          # The default maximum is 0, which discards every point.
          min_obstacle_height: -0.5
          max_obstacle_height: 2.0
          obstacle_max_range: 5.0
          # In s. No cloud is published while symtrack is blind, and the costmap is then not current.
          expected_update_rate: 0.5
