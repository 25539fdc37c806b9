import { Option, type Command } from 'commander'
import type { ManifestRequest } from '../app/manifests.ts'
import { remark } from './output.ts'

const EXAMPLES = `
Without a flag it prints the namespace, CRDs, classes and RBAC. They hold no secret, and none is needed.
With nginxGateway it asks the cluster, if it can, and leaves out each CRD of which the cluster has the official one.
kubectl cannot create a CRD and an object of its kind in one go, so a new cluster with nginxGateway needs --crds first.

Examples:
  gatehouse manifests -c gatehouse.yaml --cluster prod --crds | kubectl apply --server-side -f -
  kubectl wait --for=jsonpath='{.status.conditions[0].type}' crd --all
  kubectl wait --for=condition=Established crd --all
  gatehouse manifests -c gatehouse.yaml --cluster prod | kubectl apply --server-side -f -
  gatehouse manifests -c gatehouse.yaml --cluster prod --admission-webhook --url https://hooks.example.com`

export function addManifests(program: Command): void {
  program
    .command('manifests')
    .description('print what to apply to a cluster')
    .requiredOption('-c, --config <file>', 'the configuration file')
    .requiredOption('--cluster <name>', 'the cluster, as the configuration names it')
    .addOption(
      new Option('--crds', 'print only the CRDs').conflicts(['auditPolicy', 'auditWebhook', 'admissionWebhook']),
    )
    .addOption(
      new Option('--audit-policy', 'print the audit policy instead').conflicts(['auditWebhook', 'admissionWebhook']),
    )
    .addOption(
      new Option(
        '--audit-webhook',
        "print the audit webhook's kubeconfig and the API server's flags instead",
      ).conflicts('admissionWebhook'),
    )
    .option('--admission-webhook', 'print the ValidatingWebhookConfiguration instead')
    .option('--url <url>', 'for the webhooks: where the API server reaches Gatehouse')
    .option('--ca-file <file>', "for the webhooks: the authority of that address's certificate, if it is private")
    .addHelpText('after', EXAMPLES)
    .action(async ({ config: file, ...request }: ManifestRequest & { config: string }) => {
      const [{ loadConfig }, { manifestsFor }] = await Promise.all([
        import('../config/load.ts'),
        import('../app/manifests.ts'),
      ])
      process.stdout.write(await manifestsFor(await loadConfig(file), request, remark))
    })
}
