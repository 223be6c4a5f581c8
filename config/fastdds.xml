<?xml version="1.0" encoding="UTF-8"?>
<!--
Lets Fast DDS hold whole clouds. By default a publisher has 512 kB of shared memory, which a cloud overwrites while it
is being read; a best-effort cloud is then lost. Name this file in FASTRTPS_DEFAULT_PROFILES_FILE, above all for the
lidar's driver. Between hosts, net.core.rmem_max caps the receive buffer.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>roomy_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>8388608</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_clouds" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>roomy_shared_memory</transport_id>
      </userTransports>
      <listenSocketBufferSize>4194304</listenSocketBufferSize>
    </rtps>
  </participant>
</profiles>
