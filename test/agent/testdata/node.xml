<!-- A made-up node for libvirt's test driver. -->
<node>
  <memory>16777216</memory>
  <domain type="test">
    <name>gpu</name>
    <uuid>00000000-0000-4000-8000-000000000001</uuid>
    <memory unit="GiB">1</memory>
    <vcpu current="2">4</vcpu>
    <os><type>hvm</type></os>
    <devices>
      <disk type="file"><source file="/srv/images/gpu.qcow2"/><target dev="vda"/></disk>
      <disk type="file"><source file="/srv/images-old/data.qcow2"/><target dev="vdb"/></disk>
      <hostdev mode="subsystem" type="pci"><source><address domain="0x0000" bus="0x3b" slot="0x00" function="0x0"/></source></hostdev>
      <interface type="hostdev"><source><address type="pci" domain="0x0000" bus="0x5e" slot="0x02" function="0x0"/></source></interface>
    </devices>
  </domain>
  <domain type="test" xmlns:test="http://libvirt.org/schemas/domain/test/1.0">
    <name>stopped</name>
    <memory unit="GiB">1</memory>
    <os><type>hvm</type></os>
    <test:runstate>5</test:runstate>
  </domain>
  <pool type="dir"><name>images</name><target><path>/srv/images</path></target></pool>
  <pool type="dir"><name>isos</name><target><path>/srv/isos</path></target></pool>
  <device>
    <name>pci_0000_00_1f_0</name>
    <capability type="pci">
      <domain>0</domain><bus>0</bus><slot>31</slot><function>0</function>
      <vendor id="0x8086"/><product id="0xa1c1"/>
    </capability>
  </device>
  <device>
    <name>pci_0000_3b_00_0</name>
    <capability type="pci">
      <domain>0</domain><bus>59</bus><slot>0</slot><function>0</function>
      <vendor id="0x10de"/><product id="0x1eb8"/><numa node="1"/>
    </capability>
  </device>
  <device>
    <name>pci_0000_3c_00_0</name>
    <capability type="pci">
      <domain>0</domain><bus>60</bus><slot>0</slot><function>0</function>
      <vendor id="0x10de"/><product id="0x1eb8"/><numa node="1"/>
    </capability>
  </device>
  <device>
    <name>pci_0000_5e_00_0</name>
    <capability type="pci">
      <domain>0</domain><bus>94</bus><slot>0</slot><function>0</function>
      <vendor id="0x8086"/><product id="0x1572"/>
      <capability type="virt_functions">
        <address domain="0x0000" bus="0x5e" slot="0x02" function="0x0"/>
        <address domain="0x0000" bus="0x5e" slot="0x02" function="0x1"/>
      </capability>
    </capability>
  </device>
  <device>
    <name>pci_0000_5e_02_0</name>
    <capability type="pci">
      <domain>0</domain><bus>94</bus><slot>2</slot><function>0</function>
      <vendor id="0x8086"/><product id="0x154c"/>
      <capability type="phys_function"><address domain="0x0000" bus="0x5e" slot="0x00" function="0x0"/></capability>
    </capability>
  </device>
  <device>
    <name>pci_0000_5e_02_1</name>
    <capability type="pci">
      <domain>0</domain><bus>94</bus><slot>2</slot><function>1</function>
      <vendor id="0x8086"/><product id="0x154c"/>
      <capability type="phys_function"><address domain="0x0000" bus="0x5e" slot="0x00" function="0x0"/></capability>
    </capability>
  </device>
</node>
