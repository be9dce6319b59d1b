<?xml version="1.0" encoding="utf-8"?>
<!-- Invented for this example: one area source in each tectonic setting. -->
<nrml xmlns="http://openquake.org/xmlns/nrml/0.5" xmlns:gml="http://www.opengis.net/gml">
  <sourceModel name="example">
    <sourceGroup tectonicRegion="Active Shallow Crust">
      <areaSource id="crust" name="crust">
        <areaGeometry>
          <gml:Polygon><gml:exterior><gml:LinearRing>
            <gml:posList>139.2 36.3 140.8 36.3 140.8 37.8 139.2 37.8</gml:posList>
          </gml:LinearRing></gml:exterior></gml:Polygon>
          <upperSeismoDepth>0</upperSeismoDepth>
          <lowerSeismoDepth>20</lowerSeismoDepth>
        </areaGeometry>
        <magScaleRel>WC1994</magScaleRel>
        <ruptAspectRatio>1.5</ruptAspectRatio>
        <truncGutenbergRichterMFD aValue="3.8" bValue="1.0" minMag="5.0" maxMag="7.25"/>
        <nodalPlaneDist><nodalPlane probability="1" strike="190" dip="90" rake="0"/></nodalPlaneDist>
        <hypoDepthDist><hypoDepth probability="1" depth="10"/></hypoDepthDist>
      </areaSource>
    </sourceGroup>
    <sourceGroup tectonicRegion="Subduction Interface">
      <areaSource id="interface" name="interface">
        <areaGeometry>
          <gml:Polygon><gml:exterior><gml:LinearRing>
            <gml:posList>141.0 36.2 142.0 36.2 142.0 38.0 141.0 38.0</gml:posList>
          </gml:LinearRing></gml:exterior></gml:Polygon>
          <upperSeismoDepth>10</upperSeismoDepth>
          <lowerSeismoDepth>55</lowerSeismoDepth>
        </areaGeometry>
        <magScaleRel>StrasserInterface</magScaleRel>
        <ruptAspectRatio>1.5</ruptAspectRatio>
        <truncGutenbergRichterMFD aValue="5.0" bValue="1.0" minMag="6.0" maxMag="8.5"/>
        <nodalPlaneDist><nodalPlane probability="1" strike="190" dip="20" rake="90"/></nodalPlaneDist>
        <hypoDepthDist><hypoDepth probability="1" depth="30"/></hypoDepthDist>
      </areaSource>
    </sourceGroup>
    <sourceGroup tectonicRegion="Subduction IntraSlab">
      <areaSource id="slab" name="slab">
        <areaGeometry>
          <gml:Polygon><gml:exterior><gml:LinearRing>
            <gml:posList>139.6 36.3 141.0 36.3 141.0 37.8 139.6 37.8</gml:posList>
          </gml:LinearRing></gml:exterior></gml:Polygon>
          <upperSeismoDepth>55</upperSeismoDepth>
          <lowerSeismoDepth>110</lowerSeismoDepth>
        </areaGeometry>
        <magScaleRel>StrasserIntraslab</magScaleRel>
        <ruptAspectRatio>1.5</ruptAspectRatio>
        <truncGutenbergRichterMFD aValue="4.2" bValue="1.0" minMag="5.5" maxMag="7.5"/>
        <nodalPlaneDist><nodalPlane probability="1" strike="190" dip="60" rake="-90"/></nodalPlaneDist>
        <hypoDepthDist><hypoDepth probability="1" depth="80"/></hypoDepthDist>
      </areaSource>
    </sourceGroup>
  </sourceModel>
</nrml>
