<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS with buffers for whole images: 8 MiB for each socket, and twice that in shared memory. It declares no
  transport, so every transport and discovery setting applies as without it. See docs/troubleshooting.md.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <participant profile_name="symtrack" is_default_profile="true">
    <rtps>
      <listenSocketBufferSize>8388608</listenSocketBufferSize>
      <!-- A process that starts may miss the others' first answer, and then waits for their next announcement. -->
      <builtin>
        <discovery_config>
          <leaseAnnouncement><sec>0</sec><nanosec>500000000</nanosec></leaseAnnouncement>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>
</profiles>
