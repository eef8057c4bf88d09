# Merge into sensors_3d.yaml of your MoveIt configuration, beside the depth camera, whose rays clear the voxels that
# a person has left. Keep symtrack's bodies.cloud_spacing at or under octomap_resolution.
sensors:
  - people
people:
  sensor_plugin: occupancy_map_monitor/PointCloudOctomapUpdater
  point_cloud_topic: /symtrack/people_cloud
  max_range: 5.0
  point_subsample: 1
  padding_offset: 0.0
  padding_scale: 1.0
  max_update_rate: 10.0
  filtered_cloud_topic: people_filtered_cloud
