<?xml version="1.0" encoding="UTF-8"?>
<!--
  For a camera driver whose compressed images cross a link that loses packets: see docs/robot.md.
  Each datagram fits one Ethernet frame, because one lost IP fragment discards a whole datagram of up to 64 kB.
  It declares no transport, so every transport and discovery setting applies as without it.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <participant profile_name="symtrack" is_default_profile="true">
    <rtps>
      <propertiesPolicy>
        <properties>
          <property><name>fastdds.max_message_size</name><value>1400</value></property>
        </properties>
      </propertiesPolicy>
    </rtps>
  </participant>
</profiles>
