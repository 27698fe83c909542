#!/bin/sh
# Does for docker-compose.yml what an operator and three hospitals would each do on their own machines.
set -eu
coordinator=/state/coordinator/coordinator
if [ -e "$coordinator/demo-ready" ]; then exit 0; fi

fedsurv simulate --out /tmp/simulated --sites 3 --seed 1
fedsurv coordinator init --dir "$coordinator" --name "Demo consortium" --address coordinator:8443
fedsurv coordinator invite --dir "$coordinator" --out /tmp/invitation.toml

for name in hospital-1 hospital-2 hospital-3; do
    site=/state/$name/site
    cp "/tmp/simulated/$name"/* "/data/$name/"
    fedsurv site init /tmp/invitation.toml "/data/$name" --name "$name" --dir "$site" > /tmp/init.txt
    fingerprint=$(sed -n 's/^Fingerprint: //p' /tmp/init.txt)
    fedsurv coordinator admit "$site/application.toml" --fingerprint "$fingerprint" --dir "$coordinator"
done
touch "$coordinator/demo-ready"
chown -R fedsurv:fedsurv /state/* /data/*
