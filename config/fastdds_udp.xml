<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS that receives through large sockets only. A camera driver with Fast DDS's defaults has less shared
  memory than one image needs, and loses frames in it; through a large socket they all arrive.
  Do not export this profile: it overrides ROS_LOCALHOST_ONLY and FASTDDS_BUILTIN_TRANSPORTS.
  The nodes select it only if neither is set, and net.core.rmem_max is 2 MiB or more.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>shared_memory</transport_id>
      <type>SHM</type>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>large_udp</transport_id>
      <type>UDPv4</type>
      <receiveBufferSize>16777216</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="symtrack" is_default_profile="true">
    <rtps>
      <defaultUnicastLocatorList><locator><udpv4/></locator></defaultUnicastLocatorList>
      <userTransports>
        <transport_id>shared_memory</transport_id>
        <transport_id>large_udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
      <!-- A process that starts may miss the others' first answer, and then waits for their next announcement. -->
      <builtin>
        <discovery_config>
          <leaseAnnouncement><sec>0</sec><nanosec>500000000</nanosec></leaseAnnouncement>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>
</profiles>
