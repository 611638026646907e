package mysql

import "testing"

func TestAnAuroraInstanceHasItsClustersDomain(t *testing.T) {
	const domain = "c9akciq32.eu-west-1.rds.amazonaws.com:3306"
	for _, address := range []string{"shop.cluster-" + domain, "shop.cluster-ro-" + domain, "shop-1." + domain} {
		if match := clusterEndpoint.FindStringSubmatch(address); match == nil || match[1] != domain {
			t.Errorf("%s: %q", address, match)
		}
	}
}
