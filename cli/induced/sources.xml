<?xml version="1.0" encoding="utf-8"?>
<!-- Invented for this example: the earthquakes of one year's injection, around a well. -->
<nrml xmlns="http://openquake.org/xmlns/nrml/0.5" xmlns:gml="http://www.opengis.net/gml">
  <sourceModel name="example">
    <sourceGroup tectonicRegion="Induced">
      <areaSource id="reservoir" name="reservoir">
        <areaGeometry>
          <gml:Polygon><gml:exterior><gml:LinearRing>
            <gml:posList>19.985 -40.012 20.015 -40.012 20.015 -39.988 19.985 -39.988</gml:posList>
          </gml:LinearRing></gml:exterior></gml:Polygon>
          <upperSeismoDepth>1</upperSeismoDepth>
          <lowerSeismoDepth>6</lowerSeismoDepth>
        </areaGeometry>
        <magScaleRel>WC1994</magScaleRel>
        <ruptAspectRatio>1</ruptAspectRatio>
        <truncGutenbergRichterMFD aValue="2.8" bValue="1.2" minMag="0.5" maxMag="4.5"/>
        <nodalPlaneDist><nodalPlane probability="1" strike="30" dip="90" rake="0"/></nodalPlaneDist>
        <hypoDepthDist><hypoDepth probability="1" depth="3"/></hypoDepthDist>
      </areaSource>
    </sourceGroup>
  </sourceModel>
</nrml>
