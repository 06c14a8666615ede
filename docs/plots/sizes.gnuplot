# For scripts/bench, which supplies $curves: four on near CPUs, then the same on far ones.
set terminal svg size 960,380 font "sans,11" background "white"
set output "docs/plots/sizes.svg"
set multiplot layout 1,2
set logscale xy 2
set grid
set xrange [0.5:2**26]
set yrange [0.125:8]
set xtics ("0" 0.5, "32" 32, "1K" 2**10, "32K" 2**15, "1M" 2**20, "64M" 2**26)
set xlabel "bytes in a tagged message"
set ylabel "speed, as a share of the bare link's"
do for [far=0:1] {
  set title far ? "far CPUs" : "near CPUs"
  plot 1 notitle linecolor "gray", \
    for [curve=0:3] $curves index 4*far+curve using 1:2 with lines linewidth 2 title columnheader(1)
}
unset multiplot
