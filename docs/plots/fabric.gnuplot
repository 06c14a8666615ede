# For scripts/fabric, which sets `data` to a folder of points.
set terminal svg size 960,640 font "sans,12" background "white"
set output "docs/plots/fabric.svg"
set multiplot layout 3,2
set grid
set key bottom right
set style data lines
points(name) = data . "/" . name . ".dat"

set title "One flow under random loss"
set xlabel "loss each way (%)"
set ylabel "of lossless goodput (%)"
set logscale x
set key bottom left
plot [0.1:20] [70:100] points("loss") using (100*$1):(100*$2) with linespoints title "Tern", \
  100 - x dashtype 2 title "frames that arrive"
unset logscale

set xlabel "time (ms)"
set ylabel "of the link (%)"
set key bottom right
set title "10 Gb/s with a 10 ms round trip"
plot [0:2000] [0:100] points("long-path") using 1:(100*$2) notitle

set ylabel "queue (KiB)"
set key top right
do for [senders in "64 1000"] {
  set title senders . "-to-1 incast: the receiver's port"
  plot [] [0:1024] points("incast-" . senders) using 1:($2/1024) title "ECN", \
    points("incast-" . senders . "-no-ecn") using 1:($2/1024) title "no ECN"
}

set ylabel "of the paths (%)"
do for [paths in "equal one-slow"] {
  set title paths eq "equal" ? "A permutation over 8 equal paths" : "With one path at a tenth"
  plot [0:] [0:100] points("paths-" . paths) using 1:(100*$2) notitle
}
unset multiplot
