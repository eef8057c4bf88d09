<?xml version="1.0" encoding="UTF-8"?>
<!--
  Adds a shared-memory transport for whole images, and no network transport. Unlike fastdds.xml it also takes effect
  when ROS is restricted to localhost, where rmw_fastrtps replaces the built-in transports with small ones.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>16777216</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="symtrack" is_default_profile="true">
    <rtps>
      <listenSocketBufferSize>1048576</listenSocketBufferSize>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
      <!-- A process that starts may miss the others' first answer, and then waits for their next announcement. -->
      <builtin>
        <discovery_config>
          <leaseAnnouncement><sec>0</sec><nanosec>500000000</nanosec></leaseAnnouncement>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>
</profiles>
