import type { AwsPermission } from '../../contract/index.ts'

type Access = 'read' | 'write'

export function acmPermissions(regions: string[], access: Access): AwsPermission[] {
  const ifWriting = (...actions: string[]) => (access === 'write' ? actions : [])
  return [
    // These take no resource.
    {
      service: 'acm',
      actions: ['ListCertificates', ...ifWriting('RequestCertificate')],
      resources: ['*'],
      condition: { StringEquals: { 'aws:RequestedRegion': regions } },
    },
    // A certificate stays where it was issued when the configured region changes, and must still be deleted.
    {
      service: 'acm',
      actions: [
        'DescribeCertificate',
        'ListTagsForCertificate',
        ...ifWriting('AddTagsToCertificate', 'DeleteCertificate'),
      ],
      resources: ['arn:${AWS::Partition}:acm:*:${AWS::AccountId}:certificate/*'],
    },
  ]
}

/** For records of these types. ACM's validation records are CNAMEs. */
export function route53Permissions(access: Access, types = ['CNAME']): AwsPermission[] {
  const zones = { service: 'route53', resources: ['arn:${AWS::Partition}:route53:::hostedzone/*'] }
  const condition = { 'ForAllValues:StringEquals': { 'route53:ChangeResourceRecordSetsRecordTypes': types } }
  return [
    { service: 'route53', actions: ['ListHostedZones'], resources: ['*'] },
    { ...zones, actions: ['ListResourceRecordSets'] },
    ...(access === 'write' ? [{ ...zones, actions: ['ChangeResourceRecordSets'], condition }] : []),
  ]
}
