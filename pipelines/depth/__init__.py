"""Depth from one camera, learnt from the video alone: see docs/depth.md."""
