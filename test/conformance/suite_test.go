// Runs the official Gateway API conformance suite against the cluster in KUBECONFIG. `npm run conformance` starts it.
package conformance

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/gateway-api/conformance"
	reportv1 "sigs.k8s.io/gateway-api/conformance/apis/v1"
	"sigs.k8s.io/gateway-api/conformance/tests"
	"sigs.k8s.io/gateway-api/conformance/utils/kubernetes"
	"sigs.k8s.io/gateway-api/conformance/utils/suite"
	"sigs.k8s.io/gateway-api/pkg/features"
	"sigs.k8s.io/yaml"
)

var profiles = []suite.ConformanceProfile{
	suite.GatewayHTTPConformanceProfile,
	suite.GatewayGRPCConformanceProfile,
	suite.GatewayTLSConformanceProfile,
	suite.GatewayTCPConformanceProfile,
	suite.GatewayUDPConformanceProfile,
}

// The arguments after the flags name the tests to run. With none, every test of a claimed feature runs.
func TestConformance(t *testing.T) {
	options := conformance.DefaultOptions(t)
	claimed := claimedFeatures(t, options)
	for _, profile := range profiles {
		if claimed.IsSuperset(profile.CoreFeatures) {
			options.ConformanceProfiles = append(options.ConformanceProfiles, profile.Name)
		}
	}
	official, err := suite.NewConformanceTestSuite(options)
	require.NoError(t, err)

	chosen := testsOf(claimed)
	if flag.NArg() > 0 {
		chosen = testsNamed(t, flag.Args())
		// A feature can be tried before it is claimed.
		for _, test := range chosen {
			official.SupportedFeatures.Insert(test.Features...)
		}
	}
	official.Setup(t, chosen)
	require.NoError(t, official.Run(t, chosen))

	// The suite counts a parallel test as passed before it has run. So the report waits for them, and is only written
	// if it is true.
	t.Cleanup(func() {
		if !t.Failed() {
			writeReport(t, official, options.ReportOutputPath)
		}
	})
}

func claimedFeatures(t *testing.T, options suite.ConformanceOptions) suite.FeaturesSet {
	kubernetes.GWCMustHaveAcceptedConditionTrue(t, options.Client, options.TimeoutConfig, options.GatewayClassName)
	var class gatewayv1.GatewayClass
	require.NoError(t, options.Client.Get(t.Context(), client.ObjectKey{Name: options.GatewayClassName}, &class))
	known := features.SetsToNamesSet(features.AllFeatures)
	claimed := suite.FeaturesSet{}
	for _, feature := range class.Status.SupportedFeatures {
		claimed.Insert(features.FeatureName(feature.Name))
	}
	require.Empty(t, claimed.Difference(known), "the GatewayClass claims features that the suite does not know")
	return claimed
}

// The suite would skip the others. Leaving them out here means that any skip is a fault.
func testsOf(claimed suite.FeaturesSet) []suite.ConformanceTest {
	return slices.DeleteFunc(slices.Clone(tests.ConformanceTests), func(test suite.ConformanceTest) bool {
		return !claimed.HasAll(test.Features...)
	})
}

func testsNamed(t *testing.T, names []string) (named []suite.ConformanceTest) {
	for _, name := range names {
		at := slices.IndexFunc(tests.ConformanceTests, func(test suite.ConformanceTest) bool { return test.ShortName == name })
		if at < 0 {
			t.Fatalf("The suite has no test named %s", name)
		}
		named = append(named, tests.ConformanceTests[at])
	}
	return named
}

func writeReport(t *testing.T, official *suite.ConformanceTestSuite, path string) {
	report, err := official.Report()
	require.NoError(t, err)
	// The suite lists them in no fixed order.
	slices.SortFunc(report.ProfileReports, func(a, b reportv1.ProfileReport) int { return strings.Compare(a.Name, b.Name) })
	text, err := yaml.Marshal(report)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, text, 0o600))
}
