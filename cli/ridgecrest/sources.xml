<?xml version="1.0" encoding="utf-8"?>
<!-- Invented for this example: one strike-slip fault, and background seismicity around it. -->
<nrml xmlns="http://openquake.org/xmlns/nrml/0.5" xmlns:gml="http://www.opengis.net/gml">
  <sourceModel name="example">
    <sourceGroup tectonicRegion="Active Shallow Crust">
      <simpleFaultSource id="fault" name="fault">
        <simpleFaultGeometry>
          <gml:LineString><gml:posList>-118.0 35.3 -117.0 35.6</gml:posList></gml:LineString>
          <dip>90</dip>
          <upperSeismoDepth>0</upperSeismoDepth>
          <lowerSeismoDepth>15</lowerSeismoDepth>
        </simpleFaultGeometry>
        <magScaleRel>WC1994</magScaleRel>
        <ruptAspectRatio>2</ruptAspectRatio>
        <truncGutenbergRichterMFD aValue="3.0" bValue="0.8" minMag="6.4" maxMag="7.6"/>
        <rake>0</rake>
      </simpleFaultSource>
      <areaSource id="background" name="background">
        <areaGeometry>
          <gml:Polygon><gml:exterior><gml:LinearRing>
            <gml:posList>-118.3 35.0 -116.8 35.0 -116.8 36.3 -118.3 36.3</gml:posList>
          </gml:LinearRing></gml:exterior></gml:Polygon>
          <upperSeismoDepth>0</upperSeismoDepth>
          <lowerSeismoDepth>20</lowerSeismoDepth>
        </areaGeometry>
        <magScaleRel>WC1994</magScaleRel>
        <ruptAspectRatio>1.5</ruptAspectRatio>
        <truncGutenbergRichterMFD aValue="4.0" bValue="1.0" minMag="5.0" maxMag="7.0"/>
        <nodalPlaneDist><nodalPlane probability="1" strike="140" dip="90" rake="0"/></nodalPlaneDist>
        <hypoDepthDist><hypoDepth probability="1" depth="10"/></hypoDepthDist>
      </areaSource>
    </sourceGroup>
  </sourceModel>
</nrml>
