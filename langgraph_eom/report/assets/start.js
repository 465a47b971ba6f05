function draw() {
  drawIntervals();
  drawCurve();
  drawWealth();
  drawFamily();
  drawHandovers();
}

showSummary();
roleChooser("#wealth-role", ALL_ROLES, drawWealth);
setUpFamily();
setUpEpisodes();
draw();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
